// A collector's answer must give a Delivery that the spooler accepts, and any line of the journal must be
// exported or passed over.
#include <cstdint>
#include <cstdlib>
#include <string>

#include "confined/telemetry/collector_client.h"
#include "confined/telemetry/exported_metrics.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace bulkhead;
  const std::string text(reinterpret_cast<const char*>(data), size);
  const http::Headers sent = telemetry::parse_headers(text).value_or(http::Headers());
  for (const int status : {200, 400, 503}) {
    for (const char* type : {"application/x-protobuf", "text/plain"}) {
      const http::Head head{.status = status, .headers = {{{"Content-Type", type}, {"Retry-After", text}}}};
      if (!telemetry::judge_response(head, text, 10, sent).within_bounds()) std::abort();
    }
  }

  json::Parser parser;
  const auto record = telemetry::ExportedRecord::parse(parser, "launch", text);
  if (!record) return 0;
  telemetry::ExportedMetrics metrics;
  metrics.count(*record);
  telemetry::Items items = metrics.items({});
  items.add(record->log_record(0));
  items.add(record->span());
  if (!telemetry::find_field(items.request({}, "1"), 1)) std::abort();
  return 0;
}

#include "confined/telemetry/telemetry_process.h"

#include <algorithm>
#include <utility>
#include <variant>
#include <vector>

#include "confined/telemetry/collector_client.h"
#include "confined/telemetry/exported_metrics.h"

namespace bulkhead::telemetry {
namespace {

using journal::Signal;

constexpr size_t kLongestHeaders = 64 << 10;
constexpr size_t kLargestOrder = size_t{4} << 20;

std::map<std::string, std::string> resource_of(const ExporterSetup& setup) {
  std::map<std::string, std::string> resource = setup.chosen_resource;
  resource.insert(setup.resource.begin(), setup.resource.end());
  for (const std::string_view pair : split(setup.resource_variable, ',')) {
    const size_t equals = pair.find('=');
    if (equals != std::string_view::npos && !trim(pair.substr(0, equals)).empty())
      resource.emplace(trim(pair.substr(0, equals)), net::percent_decode(trim(pair.substr(equals + 1))));
  }
  return resource;
}

class Exporter {
 public:
  explicit Exporter(ExporterSetup setup)
      : resource_(resource_of(setup)),
        version_(std::move(setup.version)),
        headers_(std::move(setup.headers)),
        collector_(std::move(setup.endpoint), std::move(setup.network), std::move(setup.resolver)) {}

  void load(const journal::LoadBatch& batch) {
    records_.clear();
    unreadable_ = 0;
    for (const auto& [launch, text] : batch.launches) {
      for (const std::string_view line : split(std::string_view(text).substr(0, text.size() - 1), '\n')) {
        auto record = ExportedRecord::parse(parser_, launch, line);
        unreadable_ += record ? 0 : 1;
        if (record) records_.push_back(*std::move(record));
      }
    }
  }

  void count() {
    for (const ExportedRecord& record : records_) metrics_.count(record);
  }

  journal::Delivery send(const journal::SendSignal& order) {
    const Items items = items_for(order);
    const auto headers = headers_for(order);
    if (!headers)
      return {journal::Handover::not_admitted, items.count(), 0, visible(headers.error().message)};
    journal::Delivery delivery{.had_nothing = true};
    if (items.count() > 0)
      delivery = collector_.post(order.signal, items.request(resource_, version_), items.count(), *headers);
    if (order.signal == Signal::logs && unreadable_ > 0) {
      delivery.undelivered += unreadable_;
      if (delivery.trouble.empty()) delivery.trouble = "they are damaged; see `bulkhead log --verify`";
    }
    return delivery;
  }

 private:
  Items items_for(const journal::SendSignal& order) const {
    if (order.signal == Signal::metrics) return metrics_.items(order);
    Items items;
    const int64_t now = unix_milliseconds();
    for (const ExportedRecord& record : records_) {
      if (order.signal == Signal::logs) items.add(record.log_record(now));
      if (order.signal == Signal::traces && record.is(EventKind::answer)) items.add(record.span());
    }
    return items;
  }

  Result<http::Headers> headers_for(const journal::SendSignal& order) const {
    if (!order.headers) return parse_headers(headers_);
    const std::string text = TRY(read_all(order.headers.get(), kLongestHeaders));
    return parse_headers(text);
  }

  std::map<std::string, std::string> resource_;
  std::string version_;
  std::string headers_;
  CollectorClient collector_;
  json::Parser parser_;
  std::vector<ExportedRecord> records_;
  uint64_t unreadable_ = 0;
  ExportedMetrics metrics_;
};

}  // namespace

Result<> run_exporter(ExporterSetup setup, const ipc::Channel& spooler) {
  Exporter exporter(std::move(setup));
  for (;;) {
    const auto order = TRY(spooler.receive<journal::ExportOrder>(kLargestOrder));
    if (const auto* batch = std::get_if<journal::LoadBatch>(&order)) exporter.load(*batch);
    if (std::holds_alternative<journal::CountBatch>(order)) exporter.count();
    if (const auto* signal = std::get_if<journal::SendSignal>(&order))
      TRY(spooler.send<journal::Delivery>(exporter.send(*signal)));
  }
}

}  // namespace bulkhead::telemetry

#include "confined/log/log_process.h"

#include <string>
#include <utility>
#include <variant>

#include "confined/log/record_collector.h"
#include "lib/base/files.h"
#include "lib/base/overloaded.h"
#include "model/messages/log_messages.h"

namespace bulkhead::journal {
namespace {

using Records = messages::TakeRecords::Reply;

// Small enough that the reader decodes one batch while the next is encoded.
constexpr size_t kBatchBytes = 64 << 10;

Result<bool> search(RecordCollector& collector, const messages::SearchSegments& request) {
  for (const auto& [file, error, latest] : request.segments) {
    if (collector.is_full_of_newer_than(format_time(latest))) return false;
    if (!file) return Failure(error);
    collector.keep_newest(TRY(read_all(file.get(), kFileLimit)));
  }
  return true;
}

Result<uint64_t> read_appended(RecordCollector& collector, const messages::ReadAppended& request) {
  return collector.keep_all(TRY(read_all(request.file.get(), kFileLimit)));
}

// Roughly its size in a message.
size_t size_of(const Record& record) {
  size_t size = 256;
  for (const std::string* field : record.texts()) size += field->size();
  if (record.values.is_object()) size += 4 * to_json(record.values).size();
  for (const auto& [name, shape] : record.arguments) size += name.size() + shape.size();
  return size;
}

Result<> send_records(RecordCollector& collector, const ipc::Channel& reader) {
  for (bool more = true; more;) {
    Result<Records> batch;
    for (size_t size = 0; size < kBatchBytes && !collector.empty();)
      size += size_of(batch->emplace_back(collector.take_oldest()));
    more = !batch->empty();
    TRY(reader.send<Result<Records>>(batch));
  }
  return {};
}

}  // namespace

Result<> run_log_parser(const ipc::Channel& reader, const Filter& filter, size_t limit,
                        std::string_view before) {
  RecordCollector collector(filter, limit, before);
  const Overloaded answer{[&](const messages::SearchSegments& request) {
                            return reader.send<Result<bool>>(search(collector, request));
                          },
                          [&](const messages::ReadAppended& request) {
                            return reader.send<Result<uint64_t>>(read_appended(collector, request));
                          },
                          [&](const messages::TakeRecords&) { return send_records(collector, reader); }};
  for (;;) {
    const auto request = TRY(reader.receive<messages::LogRequest>());
    TRY(std::visit(answer, request));
  }
}

}  // namespace bulkhead::journal

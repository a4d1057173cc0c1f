#include "tools/log/parser_link.h"

#include <algorithm>
#include <csignal>
#include <iterator>

#include "confined/log/log_process.h"

namespace bulkhead::journal {

Result<ParserLink> ParserLink::start(const Filter& filter, size_t limit, std::string_view before) {
  return ParserLink(TRY(sandbox::start_job(sandbox::Role::parser, {}, [&](const ipc::Channel& reader) {
    return run_log_parser(reader, filter, limit, before);
  })));
}

Result<> ParserLink::send(const messages::LogRequest& request) {
  if (const auto sent = job_.answer.send<messages::LogRequest>(request); !sent) return give_up(sent.error());
  return {};
}

Failure ParserLink::give_up(const Error& error) {
  Failure failure = sandbox::explain_lost_answer(job_, error, kLimits);
  job_.process.signal(SIGKILL);
  return failure;
}

Result<std::vector<Record>> ParserLink::take_records(size_t most) {
  TRY(send(messages::TakeRecords{}));
  for (std::vector<Record> records;;) {
    auto batch = TRY(receive<messages::TakeRecords::Reply>());
    if (batch.empty()) return records;
    if (batch.size() > most - records.size()) return give_up(ipc::malformed_message().error());
    std::ranges::move(batch, std::back_inserter(records));
  }
}

}  // namespace bulkhead::journal

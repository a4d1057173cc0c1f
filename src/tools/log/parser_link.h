#pragma once

#include <cstddef>
#include <string_view>
#include <utility>
#include <vector>

#include "lib/sandbox/spawn_confined.h"
#include "model/messages/log_messages.h"

namespace bulkhead::journal {

// The privileged end of a confined parser (confined/log/log_process.h). A malformed answer ends the parser.
class ParserLink {
 public:
  static Result<ParserLink> start(const Filter& filter, size_t limit, std::string_view before);

  template <typename Request>
  Result<typename Request::Reply> ask(Request request) {
    TRY(send(std::move(request)));
    return receive<typename Request::Reply>();
  }

  // All that the parser has kept, oldest first. More than `most` is a malformed answer.
  Result<std::vector<Record>> take_records(size_t most);

 private:
  explicit ParserLink(sandbox::Job job) : job_(std::move(job)) {}

  Result<> send(const messages::LogRequest& request);
  Failure give_up(const Error& error);

  template <typename Reply>
  Result<Reply> receive() {
    job_.answer.set_deadline(std::chrono::steady_clock::now() + kLimits.time);
    auto answer = job_.answer.receive<Result<Reply>>(kLimits.answer);
    if (!answer) return give_up(answer.error());
    return *std::move(answer);
  }

  // One request may cover gigabytes, and one record may hold 8 MiB.
  static constexpr sandbox::JobLimits kLimits{.time = std::chrono::minutes(10), .answer = size_t{16} << 20};

  sandbox::Job job_;
};

}  // namespace bulkhead::journal

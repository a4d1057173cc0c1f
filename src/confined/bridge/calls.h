#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "confined/bridge/send_error.h"
#include "confined/bridge/tool_headers.h"
#include "lib/http/http_client.h"
#include "model/mcp/message.h"

namespace bulkhead::remote {

// One message on its way to the server and, if it is a request, the wait for its answer.
struct Call {
  Call(mcp::Message sent, net::Deadline limit) : message(std::move(sent)), deadline(limit) {}

  const mcp::Message message;
  const net::Deadline deadline;
  bool own = false;  // Made by the bridge itself, so the gate does not see the answer.
  bool repeated = false;

  http::Cancellation cancellation;
  std::atomic<bool> finished = false;  // Answered, failed or cancelled.
  std::optional<mcp::Message> answer;  // Of `initialize` only. Read it once `finished` is set.
};

// The requests in flight. Each gets exactly one answer, whichever stream it comes on, unless it is cancelled.
// Any thread may use it.
class Calls {
 public:
  struct Outputs {
    std::function<void(std::string)> to_gate;
    std::function<void(const Event&)> report;
    std::function<void(std::string&)> conceal;
  };

  explicit Calls(Outputs outputs) : outputs_(std::move(outputs)) {}

  // False, after answering with an error, if the id is in use or too many requests are in flight.
  bool open(const std::shared_ptr<Call>& call);

  // A message or a batch from the server. `stream` is the call on whose response it came, if any.
  void deliver(std::string text, const Call* stream);

  void fail(const Call& call, const SendError& failure);
  void cancel(json::Value id);

  // Until every request is finished, apart from subscriptions, which never are.
  void wait_until_idle(net::Deadline deadline);

  const ToolHeaders& tool_headers() const { return tool_headers_; }

 private:
  std::shared_ptr<Call> take(const std::string& key, const Call* only = nullptr);
  void deliver_one(mcp::Message message, const Call* stream);
  void refuse_malformed(std::string_view text, const Error& error);
  void finish(Call& call, std::string answer, const Call* stream);

  Outputs outputs_;
  ToolHeaders tool_headers_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<std::string, std::shared_ptr<Call>> open_;
  size_t unanswered_ = 0;
};

}  // namespace bulkhead::remote

#include "confined/gate/own_requests.h"

#include <utility>

#include "confined/gate/own_messages.h"
#include "lib/base/hash.h"
#include "model/messages/greeting.h"
#include "model/remote/login_needed.h"

namespace bulkhead::gate {

OwnRequests::OwnRequests(Scheduler& scheduler, Send send)
    : scheduler_(scheduler),
      send_(std::move(send)),
      prefix_(fmt::format("bulkhead-{}-", to_hex(random_bytes(12)))) {}

std::string OwnRequests::request(mcp::Method method, std::string_view params, Clock::duration timeout,
                                 OnAnswer on_answer) {
  std::string id = prefix_ + std::to_string(++count_);
  const auto give_up = [this, id] {
    const OnAnswer waiter = std::move(waiting_.at(id).on_answer);
    cancel(id);
    waiter(fail("no answer came in time"));
  };
  waiting_.emplace(id, Waiting{std::move(on_answer), scheduler_.after(timeout, give_up)});
  send_(own_message(mcp::make_request(json_quote(id), method, params)));
  return id;
}

void OwnRequests::cancel(const std::string& id) {
  if (waiting_.erase(id) > 0) send_(make_cancellation(json_quote(id), "bulkhead no longer waits for this"));
}

bool OwnRequests::take(mcp::Message& answer) {
  if (waiting_.empty() || !answer.id().is_string()) return false;
  const auto waiting = waiting_.extract(answer.id().text());
  if (!waiting) return false;
  if (answer.kind() == mcp::Message::Kind::result) {
    waiting.mapped().on_answer(std::move(answer));
  } else if (remote::says_login_is_needed(answer)) {
    waiting.mapped().on_answer(Failure(Error{"it needs a login", messages::kLoginNeeded}));
  } else {
    // Only the code: the text has not been inspected, and this reason may reach the model.
    const auto code = static_cast<int>(answer.error()["code"].integer().value_or(0));
    waiting.mapped().on_answer(
        code == mcp::error_code::kRefused
            ? fail("the server is out of reach or turned the request away; `bulkhead log` says why")
            : fail("the answer was error {}", code));
  }
  return true;
}

}  // namespace bulkhead::gate

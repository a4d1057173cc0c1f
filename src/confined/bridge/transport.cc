#include "confined/bridge/transport.h"

#include <cerrno>
#include <system_error>
#include <thread>

#include "lib/http/http_date.h"

namespace bulkhead::remote {

SendResult<http::Incoming> post_message(OriginClient& origin, http::Outgoing request, const Call& call) {
  request.method = "POST";
  request.headers.set("Content-Type", "application/json");
  request.headers.set("Accept", "application/json, text/event-stream");
  request.body = call.message.bytes();
  request.deadline = call.deadline;
  bool sent = false;
  // A busy server may close a kept connection just as it is used again. These two requests change nothing.
  const bool is_harmless =
      call.message.is(mcp::Method::server_discover) || call.message.is(mcp::Method::tools_list);
  auto response = [&] {
    auto first = origin.send(request, &sent);
    if (first || !is_harmless || first.error().error.code != ECONNRESET) return first;
    return origin.send(request, &sent);
  }();
  if (response || response.error().is_unauthorized()) return response;
  if (sent) return lost_answer(origin, response.error().error);
  return fail("{} could not be reached, so the request did not run: {}", origin.server().name,
              response.error().error.message);
}

Failure lost_answer(const OriginClient& origin, const Error& cause) {
  return fail("{} gave no answer: {}{}. The request may have run, so it was not sent again.",
              origin.server().name, cause.code == ETIMEDOUT ? "it took too long" : cause.message,
              cause.code == EFBIG ? " (rule: limits.message)" : "");
}

std::string read_error_body(http::Incoming& response) {
  return response.read_all(64 << 10, net::deadline_in(std::chrono::seconds(10))).value_or("");
}

SendFailure status_failure(const OriginClient& origin, const http::Head& head, std::string_view body,
                           SendError::Cause cause) {
  std::string detail(trim(body).starts_with('<') ? "" : trim(body));
  origin.conceal(detail);  // Before it is cut short, which could leave part of a token.
  const auto wait = http::retry_after(head.headers);
  return fail_because(
      cause, fmt::format("{} answered with HTTP status {}{}{}", origin.server().name, head.status,
                         wait ? fmt::format(", and asks for a wait of {} seconds", wait->count()) : "",
                         detail.empty() ? "." : fmt::format(": {}", visible(detail, 300))));
}

Result<> start_thread(std::function<void()> body) {
  try {
    std::thread(std::move(body)).detach();
    return {};
  } catch (const std::system_error& error) {
    return fail("cannot start a thread: {}", error.what());
  }
}

}  // namespace bulkhead::remote

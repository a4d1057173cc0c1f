#include "confined/bridge/origin_client.h"

#include <unistd.h>

#include <algorithm>
#include <set>
#include <thread>
#include <tuple>

#include "confined/fetcher/challenge_parser.h"
#include "lib/http/http_date.h"
#include "lib/ipc/packets.h"
#include "lib/net/host_grant.h"
#include "model/oauth/conceal.h"

namespace bulkhead::remote {
namespace {

constexpr int kMostRedirects = 3;
constexpr size_t kMostRecentTokens = 4;

// A client gives up on a request after a minute, so a longer wait is only reported.
constexpr std::chrono::seconds kLongestRetryWait{20};
constexpr int kMostRetries = 3;

}  // namespace

bool OriginClient::uses_tokens() const {
  return !server_.headers.find("Authorization") &&
         (server_.url.secure() || net::is_loopback_host(server_.url.host));
}

Result<Access> OriginClient::ask_keeper(const TokenQuestion& question) const {
  TRY(keeper_.send<TokenQuestion>(question));
  auto answer = keeper_.receive<Result<Access>>();
  if (!answer && answer.error().code == EBADMSG) {
    say_line(answer.error().message);
    ::_exit(1);
  }
  return TRY(std::move(answer));
}

SendResult<std::string> OriginClient::token(const TokenQuestion& question) {
  if (!uses_tokens()) return "";
  const std::scoped_lock asking(asking_);
  const bool fresh = access_ && (access_->renew_at == 0 || unix_milliseconds() < access_->renew_at);
  const bool replaced = fresh && !access_->token.empty() && access_->token != question.refused;
  if (question.challenge ? replaced : fresh) return access_->token;

  auto access = ask_keeper(question);
  if (!access) {
    return refuse({.rule = RuleId::oauth,
                   .reason = fmt::format("No token for {} could be had: {}.", server_.name,
                                         visible(access.error().message)),
                   .fix = fix::Login{server_.name}},
                  SendError::Cause::login_needed);
  }
  if (!access->obstacle.empty()) {
    return refuse(
        {.rule = RuleId::oauth, .reason = fmt::format("Cannot sign in: {}.", visible(access->obstacle))},
        SendError::Cause::credentials_refused);
  }
  // A token that only lacks a scope is still good for other requests.
  if (access->token.empty() && fresh) return "";
  access_ = *access;
  const std::scoped_lock lock(mutex_);
  if (recent_tokens_.size() == kMostRecentTokens) recent_tokens_.erase(recent_tokens_.begin());
  recent_tokens_.push_back(access->token);
  return access->token;
}

SendFailure OriginClient::refuse(Event event, SendError::Cause cause) {
  conceal(event.reason);
  event.kind = EventKind::egress;
  event.verdict = Verdict::refuse;
  event.subject = server_.url.authority();
  const std::scoped_lock lock(mutex_);
  if (event != std::exchange(last_event_, event))
    std::ignore = ipc::send_packet<Event>(events_, clipped(event));
  return fail_because(cause, describe(event));
}

SendFailure OriginClient::not_authorized(const http::Head& head, const auth::Challenge& challenge,
                                         bool had_token) {
  const std::string& name = server_.name;
  if (!uses_tokens()) {
    return refuse(
        {.rule = RuleId::headers,
         .reason = fmt::format("{} did not accept the credentials in its policy entry (HTTP status {}).",
                               name, head.status)},
        SendError::Cause::credentials_refused);
  }
  Event event{.rule = RuleId::oauth, .fix = fix::Login{name}};
  if (head.status == 401) {
    event.reason =
        had_token ? fmt::format("The login to {} has ended.", name) : fmt::format("{} needs a login.", name);
    return refuse(std::move(event), SendError::Cause::login_needed);
  }
  const std::string scopes = visible(join(challenge.scopes, " "), 200);
  event.reason = fmt::format("{} needs a wider login for this, with the scopes \"{}\".", name, scopes);
  if (server_.has_fixed_scopes) {
    event.rule = RuleId::oauth_scopes;
    event.fix = fix::Login{name, scopes};
  }
  return refuse(std::move(event), SendError::Cause::login_needed);
}

SendResult<net::Url> OriginClient::redirect_target(const net::Url& from, const http::Head& head) {
  auto target = net::resolve_url(from, head.headers.get("Location"));
  if (target && target->origin() == server_.url.origin()) return *std::move(target);
  return refuse(
      {.rule = RuleId::url,
       .reason = fmt::format(
           "{} redirects to {}, which is not its own origin. If the server has moved, change its url.",
           server_.name, target ? target->origin() : "a malformed address")},
      SendError::Cause::foreign_origin);
}

Result<http::Incoming> OriginClient::send_with_cookies(http::Outgoing request, bool* sent) {
  std::unique_lock lock(mutex_);
  const std::string cookies =
      cookies_.header_for(request.url, request.headers.get("Cookie"), unix_milliseconds() / 1000);
  lock.unlock();
  if (!cookies.empty()) request.headers.set("Cookie", cookies);
  http::Incoming response = TRY(client_.send(request, sent));
  lock.lock();
  cookies_.store(request.url, response.head().headers, unix_milliseconds() / 1000);
  return response;
}

// Only a 429 says that the request did not run. A 503 may come from a proxy whose server failed halfway.
Result<http::Incoming> OriginClient::send_patiently(const http::Outgoing& request, bool* sent) {
  const net::Deadline patience = std::min(request.deadline, net::deadline_in(kLongestRetryWait));
  for (int retries = 0;; ++retries) {
    http::Incoming response = TRY(send_with_cookies(request, sent));
    const auto wait =
        response.head().status == 429 ? http::retry_after(response.head().headers) : std::nullopt;
    if (!wait || retries == kMostRetries || net::deadline_in(*wait) >= patience) return response;
    if (request.cancellation == nullptr) std::this_thread::sleep_for(*wait);
    if (request.cancellation != nullptr && !request.cancellation->sleep(*wait)) return response;
    if (sent != nullptr) *sent = false;
  }
}

SendResult<http::Incoming> OriginClient::send(http::Outgoing request, bool* sent) {
  request.reach = net::Reach::private_too;
  for (const http::Header& field : server_.headers.fields) {
    if (!request.headers.find(field.name)) request.headers.add(field.name, field.value);
  }
  SendResult<std::string> bearer = token({});
  if (!bearer) return SendFailure(bearer.error());
  std::set<int> answered;  // One new token for each status, so that no server can keep us renewing.
  for (int redirects = 0; redirects <= kMostRedirects;) {
    if (!bearer->empty()) request.headers.set("Authorization", "Bearer " + *bearer);
    http::Incoming response = TRY(send_patiently(request, sent));
    const http::Head& head = response.head();
    const auth::Challenge challenge = auth::challenge_in(head.headers);
    const bool redirected = head.status == 307 || head.status == 308;
    const bool challenged = head.status == 401 || (head.status == 403 && challenge.lacks_scope());
    if (!redirected && !challenged) return response;

    if (sent != nullptr) *sent = false;
    if (redirected) {
      auto next = redirect_target(request.url, head);
      if (!next) return SendFailure(next.error());
      request.url = *std::move(next);
      ++redirects;
      continue;
    }
    const TokenQuestion question{*bearer, challenge};
    if (!answered.insert(head.status).second) return not_authorized(head, challenge, true);
    bearer = token(question);
    if (!bearer) return SendFailure(bearer.error());
    if (bearer->empty()) return not_authorized(head, challenge, !question.refused.empty());
  }
  return fail("the server redirects too often");
}

void OriginClient::conceal(std::string& text) const {
  const std::scoped_lock lock(mutex_);
  auth::conceal(text, server_.secrets);
  auth::conceal(text, recent_tokens_);
}

Result<std::optional<http::SseEvent>> EventReader::next(net::Deadline deadline) {
  while (taken_ == ready_.size()) {
    const std::string_view piece = TRY(response_.read(deadline));
    if (piece.empty()) return std::nullopt;
    ready_ = TRY(parser_.feed(piece));
    taken_ = 0;
  }
  return std::move(ready_[taken_++]);
}

bool is_event_stream(const http::Head& head) {
  return head.status == 200 && head.headers.media_type() == http::kEventStreamType;
}

bool carries_message(const http::SseEvent& event) {
  return (event.type.empty() || event.type == "message") && !trim(event.data).empty();
}

}  // namespace bulkhead::remote

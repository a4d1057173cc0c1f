#include "confined/bridge/remote_session.h"

#include <tuple>
#include <utility>

#include "model/mcp/eras.h"
#include "model/mcp/handshake.h"

namespace bulkhead::remote {
namespace {

using Cause = SendError::Cause;

bool expects_quick_answer(const mcp::Message& message) {
  return !message.is_request() || message.has(mcp::Trait::answered_promptly);
}

}  // namespace

std::shared_ptr<Call> Session::make_call(mcp::Message message) const {
  const net::Deadline deadline =
      expects_quick_answer(message) ? net::deadline_in(settings_.quick_answer_time) : net::kNoDeadline;
  return std::make_shared<Call>(std::move(message), deadline);
}

std::shared_ptr<Transport> Session::current() {
  const std::scoped_lock lock(mutex_);
  return transport_;
}

void Session::send(mcp::Message message) {
  const std::shared_ptr<Call> call = make_call(std::move(message));
  if (!call->message.is_request()) return notify(*call);
  if (!context_.calls.open(call)) return;
  if (call->message.is(mcp::Method::initialize)) return initialize(*call);
  remember(call->message);
  if (const Result<> started = start_thread([this, call] { run(*call); }); !started) {
    context_.calls.fail(*call, started.error());
  }
}

void Session::close() { current()->close(true); }

void Session::notify(Call& call) {
  if (call.message.is(mcp::Method::cancelled)) context_.calls.cancel(call.message.params()["requestId"]);
  {
    // Without a handshake there is nobody to notify: closing a request's stream is what cancels it.
    const std::scoped_lock lock(mutex_);
    if (setup_.initialize_params.empty()) return;
  }
  const std::shared_ptr<Transport> transport = current();
  const SendResult<> sent = transport->send(call);
  if (!sent && sent.error().cause != Cause::session_lost) say("{}", visible(sent.error().error.message));
  if (call.message.is(mcp::Method::initialized)) transport->listen();
}

void Session::run(Call& call) {
  // HTTP+SSE predates every revision that states itself in a request.
  if (settings_.transport == "sse" && call.message.is(mcp::Method::server_discover)) {
    return give_up(call, {Error{"the server speaks HTTP+SSE"}, Cause::not_streamable});
  }
  const std::shared_ptr<Transport> transport = current();
  SendResult<> sent = transport->send(call);
  if (!sent && sent.error().cause == Cause::session_lost) {
    sent = renew(transport);
    if (sent) sent = current()->send(call);
  }
  if (!sent) give_up(call, sent.error());
}

void Session::give_up(const Call& call, const SendError& failure) {
  if (failure.cause != Cause::not_streamable || !call.message.has(mcp::Trait::opens_session)) {
    return context_.calls.fail(call, failure);
  }
  // Answer "unknown method", as a stdio server of the other era would, so that the other handshake is tried.
  context_.calls.deliver(mcp::make_error(call.message.id().raw(), mcp::error_code::kUnknownMethod,
                                         "bulkhead: " + failure.error.message),
                         &call);
}

void Session::remember(const mcp::Message& request) {
  const std::scoped_lock lock(mutex_);
  setup_.note(request);
}

SendResult<std::shared_ptr<Transport>> Session::handshake(Call& call) {
  std::shared_ptr<Transport> transport = make_streamable(context_);
  SendResult<> sent =
      settings_.transport == "sse" ? fail_because(Cause::not_streamable, "") : transport->send(call);
  if (!sent && sent.error().cause == Cause::not_streamable && settings_.transport != "http") {
    auto old = open_old_sse(context_, call.deadline);
    if (old) {
      transport = *std::move(old);
      sent = transport->send(call);
    } else if (settings_.transport == "sse" || old.error().is_unauthorized() ||
               old.error().cause == Cause::foreign_origin) {
      sent = SendFailure(old.error());
    }
  }
  if (sent && call.finished && call.answer && call.answer->kind() == mcp::Message::Kind::result) {
    transport->agree(call.answer->result()["protocolVersion"].text());
    return transport;
  }
  transport->close(false);
  if (!sent) return SendFailure(sent.error());
  return fail("{} refused the handshake.", context_.origin.server().name);
}

void Session::initialize(Call& call) {
  const std::scoped_lock renewing(renewing_);
  auto transport = handshake(call);
  if (!transport) return give_up(call, transport.error());
  current()->close(true);
  const std::scoped_lock lock(mutex_);
  transport_ = *std::move(transport);
  setup_.note(call.message);
}

Result<std::shared_ptr<Call>> Session::open_own(mcp::Method method, std::string_view params) {
  const std::string id = json_quote(fmt::format("bulkhead-remote-{}", ++own_requests_));
  mcp::Message message = TRY(mcp::Message::parse(mcp::make_request(id, method, params)));
  std::shared_ptr<Call> call = make_call(std::move(message));
  call->own = true;
  if (!context_.calls.open(call)) return fail("the client uses the id {}", id);
  return call;
}

SendResult<> Session::renew(const std::shared_ptr<Transport>& lost) {
  const std::scoped_lock renewing(renewing_);
  std::unique_lock lock(mutex_);
  if (transport_ != lost) return {};
  const mcp::SessionSetup setup = setup_;
  lock.unlock();

  const std::shared_ptr<Call> opening = TRY(open_own(mcp::Method::initialize, setup.initialize_params));
  const auto made = handshake(*opening);
  context_.calls.cancel(opening->message.id());
  if (!made) {
    return fail_because(made.error().cause == Cause::login_needed ? Cause::login_needed : Cause::other,
                        "The session was lost, and the request did not run. " + made.error().error.message);
  }
  const std::shared_ptr<Transport>& transport = *made;

  // If one of these fails, so will the request that follows, and that reports why.
  mcp::Message initialized = TRY(mcp::Message::parse(mcp::make_initialized()));
  std::ignore = transport->send(*make_call(std::move(initialized)));
  transport->listen();
  for (const auto& [uri, request] : setup.requests) {
    const std::shared_ptr<Call> call = TRY(open_own(request.method, request.params));
    std::ignore = transport->send(*call);
    context_.calls.cancel(call->message.id());
  }

  lost->close(false);
  lock.lock();
  transport_ = transport;
  lock.unlock();
  // The server may have been upgraded, so the gate must list its definitions and check their pins again.
  for (const mcp::ListKind& kind : mcp::kListKinds) {
    if (!opening->answer->result()["capabilities"][kind.capability]) continue;
    context_.calls.deliver(mcp::make_notification(kind.notification, ""), nullptr);
  }
  return {};
}

}  // namespace bulkhead::remote

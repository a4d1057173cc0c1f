#include "confined/front/account_helpers.h"

#include <unistd.h>

#include <array>
#include <cerrno>
#include <utility>

#include "lib/ipc/wire.h"

namespace bulkhead::serve {

AccountHelpers::Asker AccountHelpers::asker_of(const accounts::AccountRequest& request) {
  if (request.visit) return {Asker::Kind::visitor, *request.visit};
  return {request.user.empty() ? Asker::Kind::stranger : Asker::Kind::token_holder, request.user};
}

bool AccountHelpers::has_room(const Asker& asker) const {
  size_t alike = 0;
  size_t theirs = 0;
  for (const auto& [id, call] : calls_) {
    if (call.asker.kind != asker.kind) continue;
    ++alike;
    if (call.asker.name == asker.name) ++theirs;
  }
  return alike < kMostOfOneKind && (asker.kind == Asker::Kind::stranger || theirs < kMostForOneUser);
}

Result<> AccountHelpers::start(Call& call, const accounts::AccountRequest& request) const {
  Pipe input = TRY(make_pipe());
  Pipe output = TRY(make_pipe());
  TRY(set_nonblocking(input.write.get()));
  TRY(set_nonblocking(output.read.get()));
  TRY(launcher_(std::move(input.read), std::move(output.write)));
  call.from_helper = std::move(output.read);
  call.to_helper.emplace(loop_, std::move(input.write), nullptr);
  call.to_helper->send(ipc::encode<accounts::AccountRequest>(request).bytes);
  call.to_helper->close_when_drained();
  return {};
}

void AccountHelpers::ask(const accounts::AccountRequest& request, Done done) {
  const uint64_t id = next_id_++;
  if (!has_room(asker_of(request)) || !start(calls_[id], request)) {
    calls_.erase(id);
    return done(accounts::Declined{accounts::Objection::busy, "The server is busy. Try again in a moment."});
  }
  Call& call = calls_.at(id);
  call.asker = asker_of(request);
  call.done = std::move(done);
  // The supervisor ends a helper that takes too long, which closes the pipe.
  call.readable = Watch(loop_, call.from_helper.get(), Watch::kRead, [this, id](uint32_t) { read(id); });
}

void AccountHelpers::read(uint64_t id) {
  std::array<char, 16 << 10> buffer{};
  const ssize_t count = ::read(calls_.at(id).from_helper.get(), buffer.data(), buffer.size());
  if (count < 0 && (errno == EAGAIN || errno == EINTR)) return;
  if (count > 0) {
    calls_.at(id).answer.append(buffer.data(), static_cast<size_t>(count));
    return;
  }
  auto call = calls_.extract(id);
  call.mapped().readable.cancel();
  auto answer = ipc::decode<accounts::AccountAnswer>(call.mapped().answer);
  if (answer) return call.mapped().done(*std::move(answer));
  call.mapped().done(
      accounts::Declined{accounts::Objection::failed, "That failed; the server's operator can see why."});
}

int http_status(accounts::Objection objection) {
  switch (objection) {
    case accounts::Objection::no_such_page:
      return 404;
    case accounts::Objection::not_signed_in:
      return 403;
    case accounts::Objection::bad_request:
      return 400;
    case accounts::Objection::busy:
      return 429;
    case accounts::Objection::failed:
      break;
  }
  return 503;
}

}  // namespace bulkhead::serve

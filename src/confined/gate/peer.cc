#include "confined/gate/peer.h"

#include <sys/epoll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "confined/gate/own_messages.h"

namespace bulkhead::gate {
namespace {

mcp::Envelope envelope_of(std::string_view line) {
  mcp::EnvelopeScanner scanner;
  scanner.feed(line);
  return scanner.envelope();
}

}  // namespace

Peer::Peer(EventLoop& loop, Fd input, Fd output, size_t message_limit, std::string sender)
    : input_(std::move(input)),
      sender_(std::move(sender)),
      lines_(message_limit,
             {[this](std::string line) { take_line(std::move(line)); },
              [this, message_limit](const mcp::Envelope& envelope) {
                refuse(envelope,
                       fmt::format("it is too large: limits.message allows {} bytes", message_limit),
                       mcp::error_code::kParse);
              }}),
      outbox_(loop, std::move(output), [this] { handlers_.on_output_change(); }),
      watch_(loop, input_.get(), 0, [this](uint32_t) { read_some(); }) {}

void Peer::listen(Handlers handlers) {
  handlers_ = std::move(handlers);
  pause(false);
}

void Peer::pause(bool paused) { watch_.want(paused || input_ended_ ? 0 : Watch::kRead); }

void Peer::hold_back(bool held) {
  watch_.want(input_ended_ ? 0 : held ? uint32_t{EPOLLRDHUP} : Watch::kRead);
}

void Peer::read_what_is_left() {
  // The server has ended, but a child of its could hold the pipe and write for ever, so the reads are
  // bounded.
  for (int reads = 0; reads < 64 && !input_ended_ && read_some(); ++reads) {
  }
}

bool Peer::read_some() {
  std::array<char, size_t{128} << 10> buffer;  // Filled by read.
  const ssize_t count = ::read(input_.get(), buffer.data(), buffer.size());
  if (count > 0) {
    lines_.feed({buffer.data(), static_cast<size_t>(count)});
  } else if (count == 0 || (errno != EAGAIN && errno != EINTR)) {
    input_ended_ = true;
    watch_.cancel();
    lines_.finish();
    handlers_.on_input_end();
  }
  return count > 0;
}

void Peer::take_line(std::string line) {
  // parse_or_keep and Message::from move from their input only on success, so a failure can still read it.
  auto document = parser_.parse_or_keep(line);
  if (!document) return take_unreadable(line, document.error().message, mcp::error_code::kParse);
  if (document->root().is_array() && accepts_batches_) return take_batch(document->root());
  if (document->root().is_array()) {
    return take_unreadable(document->bytes(),
                           "it is a batch, and only protocol revision 2025-03-26 has those");
  }
  auto message = mcp::Message::from(std::move(*document));
  if (!message)
    return take_unreadable(document->bytes(), message.error().message);  // NOLINT(bugprone-use-after-move)
  handlers_.on_message(std::move(*message));
}

void Peer::take_batch(json::Value batch) {
  if (batch.size() == 0) return take_unreadable(batch.raw(), "it is an empty batch");
  const auto collected = std::make_shared<Batch>();
  for (const json::Value element : batch) {
    if (element["method"] && element["id"]) {
      batched_requests_.emplace(mcp::id_key(element["id"]), collected);
      ++collected->unanswered;
    }
  }
  for (const json::Value element : batch) {
    auto message = mcp::Message::parse(std::string(element.raw()));
    if (message && message->is(mcp::Method::initialize))
      message = fail("initialize may not be part of a batch");
    if (message) {
      handlers_.on_message(std::move(*message));
      continue;
    }
    take_unreadable(element.raw(), message.error().message);
    if (element["method"] && element["id"]) expect_no_answer(mcp::id_key(element["id"]));
  }
  settle(*collected, {});
}

void Peer::take_unreadable(std::string_view line, const std::string& why, int code_without_id) {
  const mcp::Envelope envelope = envelope_of(line);
  if (handlers_.on_stray_line && std::ranges::none_of(envelope.parts, &mcp::Envelope::Part::is_protocol)) {
    return handlers_.on_stray_line(std::string(line));
  }
  refuse(envelope, why, code_without_id);
}

void Peer::refuse(const mcp::Envelope& envelope, const std::string& why, int code_without_id) {
  const std::string reason = fmt::format("bulkhead refused a message from {}, because {}", sender_, why);
  handlers_.on_refused(reason);
  bool anyone_told = false;
  for (const auto& part : envelope.parts) {
    const int code = part.has_method ? mcp::error_code::kInvalidRequest : mcp::error_code::kInternal;
    if (part.has_method && part.ids.empty()) anyone_told = true;  // Nobody waits for a notification.
    for (const auto& id : std::set(part.ids.begin(), part.ids.end())) {
      auto error = mcp::Message::parse(mcp::make_error(id, code, reason));
      if (!error) continue;
      anyone_told = true;
      if (part.has_method) {
        send(*error);
      } else {
        handlers_.on_message(std::move(*error));
      }
    }
  }
  if (!anyone_told && !handlers_.on_stray_line) send(own_error("null", code_without_id, reason));
}

void Peer::send(const mcp::Message& message) {
  if (!batched_requests_.empty() && message.is_answer() &&
      settle_in_batch(mcp::id_key(message.id()), message.bytes()))
    return;
  outbox_.send(message.bytes(), "\n");
}

bool Peer::settle_in_batch(const std::string& id_key, std::string_view answer) {
  const auto entry = batched_requests_.extract(id_key);
  if (entry) settle(*entry.mapped(), answer);
  return !entry.empty();
}

void Peer::settle(Batch& batch, std::string_view answer) {
  constexpr size_t kLargestCollected = size_t{64} << 20;
  if (!answer.empty()) batch.answers.append(batch.answers.empty() ? "[" : ",").append(answer);
  const bool complete = --batch.unanswered == 0;
  if (!batch.answers.empty() && (complete || batch.answers.size() > kLargestCollected)) {
    outbox_.send(std::exchange(batch.answers, {}), "]\n");
  }
}

}  // namespace bulkhead::gate

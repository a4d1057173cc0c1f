#include "confined/front/gate_link.h"

#include <unistd.h>

#include <array>
#include <utility>

namespace bulkhead::serve {
namespace {

// The real limit is limits.message, which the gate enforces.
constexpr size_t kLongestGateLine = size_t{1} << 30;
constexpr size_t kLongestKeptError = 8192;

}  // namespace

GateLink::GateLink(EventLoop& loop, mcp::Era era, std::chrono::seconds input_time, Handlers handlers)
    : loop_(loop),
      handlers_(std::move(handlers)),
      bridge_(era,
              {.to_server = [this](std::string json) { write(std::move(json)); },
               .to_client = [this](std::string json) { translated_.push_back(std::move(json)); }},
              input_time) {
  bridge_.allow_restart();
}

Result<> GateLink::open() {
  GatePipes pipes = TRY(handlers_.launch());
  TRY(set_nonblocking(pipes.to_gate.get()));
  TRY(set_nonblocking(pipes.from_gate.get()));
  outbox_.emplace(loop_, std::move(pipes.to_gate), nullptr);
  from_gate_ = std::move(pipes.from_gate);
  watch_ = Watch(loop_, from_gate_.get(), Watch::kRead, [this](uint32_t) { read(); });
  lines_.emplace(kLongestGateLine,
                 mcp::LineSplitter::Handlers{[this](std::string line) { on_line(std::move(line)); },
                                             [this](const mcp::Envelope&) { handlers_.on_closed(); }});
  return {};
}

Fd GateLink::close() {
  watch_.cancel();
  outbox_.reset();
  return std::exchange(from_gate_, Fd());
}

void GateLink::send(std::string json) {
  if (bridge_.is_transparent()) return write(std::move(json));
  if (const auto message = mcp::Message::parse(std::move(json))) bridge_.from_client(*message);
  deliver_translated();
}

void GateLink::write(std::string json) {
  // In valid JSON a line end is only ever white space, which HTTP allows and stdio does not.
  for (const char end : {'\n', '\r'}) {
    for (size_t at = 0; (at = json.find(end, at)) != std::string::npos;) json[at] = ' ';
  }
  if (outbox_) outbox_->send(json, "\n");
}

void GateLink::pause_reading(bool paused) {
  if (from_gate_) watch_.want(paused ? 0 : Watch::kRead);
}

void GateLink::advance(std::chrono::seconds elapsed) {
  bridge_.advance(elapsed);
  deliver_translated();
}

void GateLink::read() {
  std::array<char, 64 << 10> buffer;  // Filled by read.
  const ssize_t count = ::read(from_gate_.get(), buffer.data(), buffer.size());
  if (count < 0 && (errno == EAGAIN || errno == EINTR)) return;
  if (count > 0) lines_->feed({buffer.data(), static_cast<size_t>(count)});
  if (!from_gate_ || (count > 0 && !bridge_.needs_restart())) return;
  close();
  if (bridge_.needs_restart() && open()) return bridge_.retry_as_legacy();
  handlers_.on_closed();
}

void GateLink::on_line(std::string line) {
  auto document = parser_.parse(std::move(line));
  if (!document || !from_gate_) return;
  const auto message = mcp::Message::from(*std::move(document));
  if (!message) return;
  if (message->kind() == mcp::Message::Kind::error) {
    const json::Value error = message->error();
    const int64_t code = error["code"].integer().value_or(0);
    const bool is_gates = code == mcp::error_code::kInternal || code == mcp::error_code::kRefused;
    if (is_gates && error["message"].raw().size() <= kLongestKeptError) last_error_ = error["message"].text();
  }
  if (bridge_.is_transparent()) return handlers_.on_message(*message);
  bridge_.from_server(*message);
  deliver_translated();
}

void GateLink::deliver_translated() {
  for (std::string& json : std::exchange(translated_, {})) {
    if (const auto message = mcp::Message::parse(std::move(json))) handlers_.on_message(*message);
  }
}

}  // namespace bulkhead::serve

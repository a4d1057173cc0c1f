#include "lib/base/outbox.h"

#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>

namespace bulkhead {

Outbox::Outbox(EventLoop& loop, Fd fd, std::function<void()> on_change)
    : fd_(std::move(fd)),
      on_change_(std::move(on_change)),
      watch_(loop, fd_.get(), 0, [this](uint32_t) { flush(); }) {}

void Outbox::send(std::string_view bytes, std::string_view suffix) {
  if (closed() || closing_) return;
  size_t written = 0;
  if (backlog_ == 0) {
    const std::array parts = {iovec{const_cast<char*>(bytes.data()), bytes.size()},
                              iovec{const_cast<char*>(suffix.data()), suffix.size()}};
    // A failure is met again in flush(), where it is safe to call back.
    written = std::max<ssize_t>(0, ::writev(fd_.get(), parts.data(), parts.size()));
  }
  keep(bytes.substr(std::min(written, bytes.size())));
  keep(suffix.substr(written - std::min(written, bytes.size())));
}

void Outbox::keep(std::string_view bytes) {
  constexpr size_t kChunk = 64 << 10;
  if (bytes.empty()) return;
  if (chunks_.empty() || chunks_.back().size() + bytes.size() > kChunk) chunks_.emplace_back();
  chunks_.back().append(bytes);
  backlog_ += bytes.size();
  watch_.want(Watch::kWrite);
}

void Outbox::flush() {
  while (!chunks_.empty()) {
    const std::string& first = chunks_.front();
    const ssize_t written = ::write(fd_.get(), first.data() + sent_of_first_, first.size() - sent_of_first_);
    if (written < 0 && (errno == EAGAIN || errno == EINTR)) return;
    if (written < 0) {
      close();
      break;
    }
    backlog_ -= written;
    sent_of_first_ += written;
    if (sent_of_first_ < first.size()) return;
    chunks_.pop_front();
    sent_of_first_ = 0;
  }
  watch_.want(0);
  if (closing_) close();
  if (const auto on_change = on_change_) on_change();  // A copy: it may destroy this Outbox.
}

void Outbox::close_when_drained() {
  closing_ = true;
  if (backlog_ == 0) close();
}

void Outbox::close() {
  watch_.cancel();
  fd_.close();
  chunks_.clear();
  backlog_ = 0;
}

}  // namespace bulkhead

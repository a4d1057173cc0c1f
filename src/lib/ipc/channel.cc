#include "lib/ipc/channel.h"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstring>

namespace bulkhead::ipc {
namespace {

struct alignas(cmsghdr) Rights {
  std::array<char, CMSG_SPACE(sizeof(int) * Channel::kMostDescriptors)> bytes{};
};

Result<> wait_for_input(int socket, std::chrono::steady_clock::time_point deadline) {
  for (;;) {
    const auto left =
        std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now());
    if (left.count() <= 0) return system_failure(ETIMEDOUT, "hear from another bulkhead process");
    pollfd input{socket, POLLIN, 0};
    if (::poll(&input, 1, static_cast<int>(std::min<int64_t>(left.count(), INT_MAX))) > 0) return {};
  }
}

}  // namespace

Result<std::pair<Channel, Channel>> Channel::make_pair() {
  auto ends = TRY(make_socket_pair(SOCK_STREAM));
  return std::pair{Channel(std::move(ends.first)), Channel(std::move(ends.second))};
}

Result<> Channel::limit_stalls(std::chrono::milliseconds limit) const {
  const timeval time{.tv_sec = limit.count() / 1000, .tv_usec = limit.count() % 1000 * 1000};
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO}) {
    if (::setsockopt(fd(), SOL_SOCKET, option, &time, sizeof time) != 0)
      return fail_errno("set up a channel");
  }
  return {};
}

Result<> Channel::send_frame(const Encoded& message) const {
  const auto& [text, descriptors] = message;
  if (text.size() > kLargestMessage || descriptors.size() > kMostDescriptors) {
    return system_failure(EMSGSIZE, "write to another bulkhead process");
  }
  const auto size = static_cast<uint32_t>(text.size());
  std::string frame = std::string(reinterpret_cast<const char*>(&size), sizeof size) + text;

  iovec rest{frame.data(), frame.size()};
  msghdr header{.msg_iov = &rest, .msg_iovlen = 1};
  Rights rights;
  if (const size_t length = descriptors.size() * sizeof(int); length > 0) {
    header.msg_control = &rights;
    header.msg_controllen = CMSG_SPACE(length);
    auto* control = reinterpret_cast<cmsghdr*>(&rights);
    control->cmsg_len = CMSG_LEN(length);
    control->cmsg_level = SOL_SOCKET;
    control->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(control), descriptors.data(), length);
  }
  while (rest.iov_len > 0) {
    const ssize_t count = ::sendmsg(fd(), &header, MSG_NOSIGNAL);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0 && errno == EAGAIN) errno = ETIMEDOUT;
    if (count < 0) return fail_errno("write to another bulkhead process");
    rest = {static_cast<char*>(rest.iov_base) + count, rest.iov_len - count};
    header.msg_control = nullptr;
    header.msg_controllen = 0;
  }
  return {};
}

Result<> Channel::receive_exactly(void* into, size_t size, std::vector<Fd>& descriptors) const {
  for (iovec rest{into, size}; rest.iov_len > 0;) {
    if (deadline_) TRY(wait_for_input(fd(), *deadline_));
    Rights rights;
    msghdr header{.msg_iov = &rest, .msg_iovlen = 1, .msg_control = &rights, .msg_controllen = sizeof rights};
    const ssize_t count = ::recvmsg(fd(), &header, MSG_CMSG_CLOEXEC);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0 && errno == EAGAIN) errno = ETIMEDOUT;
    if (count == 0 || (count < 0 && errno == ECONNRESET)) errno = EPIPE;
    if (count <= 0) return fail_errno("hear from another bulkhead process");
    if (const cmsghdr* control = CMSG_FIRSTHDR(&header);
        control != nullptr && control->cmsg_type == SCM_RIGHTS) {
      for (size_t at = 0; CMSG_LEN(at) < control->cmsg_len; at += sizeof(int)) {
        int fd = -1;
        std::memcpy(&fd, CMSG_DATA(control) + at, sizeof fd);
        descriptors.emplace_back(fd);
      }
    }
    if ((header.msg_flags & MSG_CTRUNC) != 0) return system_failure(EMFILE, "receive descriptors");
    if (descriptors.size() > Channel::kMostDescriptors) return malformed_message();
    rest = {static_cast<char*>(rest.iov_base) + count, rest.iov_len - count};
  }
  return {};
}

Result<Channel::Frame> Channel::receive_frame(size_t limit) const {
  if (hung_up_) return malformed_message();
  Frame frame;
  uint32_t size = 0;
  TRY(receive_exactly(&size, sizeof size, frame.descriptors));
  if (size > limit) {
    hang_up();
    return malformed_message();
  }
  frame.bytes.resize(size);
  TRY(receive_exactly(frame.bytes.data(), size, frame.descriptors));
  return frame;
}

void Channel::hang_up() const {
  hung_up_ = true;
  ::shutdown(fd(), SHUT_RDWR);
}

}  // namespace bulkhead::ipc

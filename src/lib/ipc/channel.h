#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "lib/base/fd.h"
#include "lib/ipc/wire.h"

namespace bulkhead::ipc {

// A blocking connection between two of bulkhead's own processes, for messages as lib/ipc/wire.h encodes them.
class Channel {
 public:
  static constexpr size_t kMostDescriptors = 200;
  static constexpr size_t kUsualLimit = size_t{1} << 20;
  static constexpr size_t kLargestMessage = size_t{128} << 20;

  static Result<std::pair<Channel, Channel>> make_pair();
  Channel() = default;
  explicit Channel(Fd stream_socket) : socket_(std::move(stream_socket)) {}

  template <typename T>
  Result<> send(const std::type_identity_t<T>& message) const {
    return send_frame(encode<T>(message));
  }

  // Fails with EPIPE once the other end has gone. Fails with EBADMSG if it sent anything but a T of at most
  // `limit` bytes; the caller must then end that process, and the channel carries nothing more.
  template <typename T>
  Result<T> receive(size_t limit = kUsualLimit) const {
    Frame frame = TRY(receive_frame(limit));
    Result<T> message = decode<T>(frame.bytes, std::move(frame.descriptors));
    if (!message) hang_up();
    return message;
  }

  // From then on, receive() fails with ETIMEDOUT, also in the middle of a message.
  void set_deadline(std::chrono::steady_clock::time_point deadline) { deadline_ = deadline; }

  // For a process that receives only once the socket is readable, and must get back to its event loop: a send
  // or a receive that makes no progress for this long fails with ETIMEDOUT. The caller must then end the
  // peer.
  Result<> limit_stalls(std::chrono::milliseconds limit = std::chrono::seconds(30)) const;

  int fd() const { return socket_.get(); }
  Fd take_socket() { return std::move(socket_); }
  void close() { socket_.close(); }

 private:
  struct Frame {
    std::string bytes;
    std::vector<Fd> descriptors;
  };

  Result<> send_frame(const Encoded& message) const;
  Result<Frame> receive_frame(size_t limit) const;
  Result<> receive_exactly(void* into, size_t size, std::vector<Fd>& descriptors) const;
  void hang_up() const;

  Fd socket_;
  std::optional<std::chrono::steady_clock::time_point> deadline_;
  mutable bool hung_up_ = false;  // What is still queued must not be read either.
};

}  // namespace bulkhead::ipc

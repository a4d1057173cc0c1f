#pragma once

#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "lib/http/head.h"
#include "lib/net/dial.h"

// A blocking HTTP/1.1 client. It never repeats a request and never follows a redirect.
namespace bulkhead::http {

class Client;

// Lets one thread end another's requests, which then fail with ECANCELED.
class Cancellation {
 public:
  void cancel();
  bool cancelled() const;
  bool sleep(std::chrono::milliseconds delay) const;  // False if it was cut short.

 private:
  friend class Incoming;
  bool attach(const net::Stream* stream);

  mutable std::mutex mutex_;
  mutable std::condition_variable wake_;
  const net::Stream* stream_ = nullptr;
  bool cancelled_ = false;
};

struct Outgoing {
  std::string method = "GET";
  net::Url url;
  Headers headers;  // Host and Content-Length are added.
  std::string_view body;
  net::Reach reach = net::Reach::public_only;
  net::Deadline deadline = net::kNoDeadline;  // For the response's head. Connecting has a limit of its own.
  Cancellation* cancellation = nullptr;       // Must outlive the response; one request at a time.
};

// A response whose body is still arriving. Read to its end, it gives its connection back to the Client.
class Incoming {
 public:
  Incoming(Incoming&&) noexcept;
  ~Incoming();

  const Head& head() const { return head_; }

  // The next part of the body, with any gzip undone. It is valid until the next call, and empty at the end.
  Result<std::string_view> read(net::Deadline deadline);
  Result<std::string> read_all(size_t limit, net::Deadline deadline);  // EFBIG past the limit.

 private:
  friend class Client;
  struct State;

  Incoming(Client& client, net::Stream stream, const Outgoing& request);
  Result<> exchange(std::string_view bytes, const Outgoing& request);
  Result<std::string_view> read_coded(net::Deadline deadline);

  std::unique_ptr<State> state_;
  Head head_;
};

struct Fetched {
  Head head;
  std::string body;
};

// Any thread may use it. It must outlive its responses.
class Client {
 public:
  explicit Client(net::Settings settings, net::Resolver resolver = {})
      : dialer_(std::move(settings), std::move(resolver)) {}

  // `sent`, if given, is set once the server may have seen the request.
  Result<Incoming> send(const Outgoing& request, bool* sent = nullptr);

  // The whole response, within the request's deadline.
  Result<Fetched> fetch(const Outgoing& request, size_t body_limit);

 private:
  friend class Incoming;

  struct Idle {
    std::string origin;
    net::Reach reach;
    net::Deadline until;
    net::Stream stream;
  };

  Result<net::Stream> connect(const Outgoing& request);
  void keep(std::string origin, net::Reach reach, net::Stream stream);

  net::Dialer dialer_;
  std::mutex mutex_;
  std::vector<Idle> idle_;
};

}  // namespace bulkhead::http

#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>

#include "lib/ipc/channel.h"

// What lib/store says to the process that keeps the shared documents. Each request is answered by a
// Result of its Reply. EAGAIN means that the database has only just gone, and that it is worth asking again.
namespace bulkhead::store {

inline constexpr size_t kLargestDocument = size_t{64} << 20;
// Another holder may be waiting for a token endpoint.
inline constexpr std::chrono::seconds kLongestWaitForLock{45};

using Content = std::optional<std::string>;  // Empty if there is no such document.

struct Read {
  using Reply = Content;
  std::string name;
};

// Answered once the document is this connection's alone. That ends with a Write, or with the connection.
struct Lock {
  using Reply = Content;
  std::string name;
  bool reads = true;
};

struct Write {
  using Reply = std::monostate;
  Content content;
};

struct List {
  using Reply = Strings;
  std::string prefix;
  int64_t changed_within_seconds = 0;
};

// Changes the document's stamp once the database can be reached.
struct Remind {
  using Reply = std::monostate;
  std::string name;
};

using DocumentRequest = std::variant<Read, Lock, Write, List, Remind>;

// `shared` is Folders::shared: a private folder with the process's socket and the documents' stamps.
std::string stamp_path(const std::string& shared, std::string_view name);
Result<Fd> listen_for_requests(const std::string& shared);

class DocumentLink {
 public:
  static Result<DocumentLink> open(const std::string& shared);

  template <typename Request>
  Result<typename Request::Reply> ask(Request request) {
    channel_.set_deadline(std::chrono::steady_clock::now() + kLongestWaitForLock + std::chrono::seconds(15));
    if (const auto sent = channel_.send<DocumentRequest>(std::move(request)); !sent)
      return lost(sent.error());
    auto reply = channel_.receive<Result<typename Request::Reply>>(ipc::Channel::kLargestMessage);
    if (!reply) return lost(reply.error());
    return *std::move(reply);
  }

 private:
  explicit DocumentLink(Fd socket) : channel_(std::move(socket)) {}
  static Failure lost(const Error& cause);

  ipc::Channel channel_;
};

}  // namespace bulkhead::store

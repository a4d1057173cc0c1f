#include "lib/sandbox/attempt.h"

#include <arpa/inet.h>
#include <fcntl.h>

#include <array>
#include <chrono>

#include "lib/base/paths.h"

namespace bulkhead::sandbox {
namespace {

using Op = FileCall::Op;

Strings read_arguments(const CallingThread& thread, uint64_t address) {
  constexpr size_t kMostArguments = 64;
  Strings strings;
  for (uint64_t string = 0; strings.size() < kMostArguments; address += sizeof string) {
    if (!thread.read(address, &string, sizeof string) || string == 0) break;
    strings.push_back(thread.read_path(string).value_or(""));
  }
  return strings;
}

std::optional<Attempt::Kind> kind_of(const FileCall& call) {
  switch (call.op) {
    case Op::open:
      if ((call.flags & O_PATH) != 0) return Attempt::Kind::look;
      return call.opens_to_change() ? Attempt::Kind::write : Attempt::Kind::read;
    case Op::make_folder:
    case Op::make_link:
    case Op::make_symlink:
    case Op::remove:
    case Op::rename:
    case Op::truncate:
      return Attempt::Kind::write;
    case Op::look:
    case Op::access:
    case Op::read_link:
      return Attempt::Kind::look;
    case Op::run:
      return Attempt::Kind::run;
    case Op::connect:
      return Attempt::Kind::socket;
    default:
      return std::nullopt;
  }
}

std::optional<Attempt> attempt_at_address(const FileCall& call) {
  const FileCall::Address& address = call.address;
  const int family = address.any.sa_family;
  if (family == AF_UNIX && call.op == Op::connect && address.local.sun_path[0] == 0)
    return Attempt{.kind = Attempt::Kind::socket, .path = "@" + std::string(&address.local.sun_path[1])};
  if (family != AF_INET && family != AF_INET6) return std::nullopt;
  std::array<char, INET6_ADDRSTRLEN> text{};
  const void* bytes =
      family == AF_INET ? static_cast<const void*>(&address.four.sin_addr) : &address.six.sin6_addr;
  ::inet_ntop(family, bytes, text.data(), text.size());
  return Attempt{.kind = call.op == Op::bind ? Attempt::Kind::bind : Attempt::Kind::connect,
                 .path = text.data(),
                 .port = ntohs(address.four.sin_port)};
}

}  // namespace

std::vector<Attempt> attempts_of(const FileCall& call, const CallingThread& thread, bool wants_arguments) {
  std::vector<Attempt> attempts;
  const std::optional<Attempt::Kind> kind = kind_of(call);
  const auto add = [&](const FileCall::Name& name) {
    if (!kind || !name.path.starts_with('/') || (name.descriptor >= 0 && call.op != Op::run)) return;
    attempts.push_back({.kind = *kind,
                        .path = is_folded(name.path) ? name.path : fold_path(name.path),
                        .only_resolves = call.op == Op::read_link});
    if (call.op == Op::run && wants_arguments)
      attempts.back().arguments = read_arguments(thread, call.rest[0]);
  };
  if (call.op == Op::rename) add(call.source);
  add(call.name);
  if (auto attempt = attempt_at_address(call)) attempts.push_back(*std::move(attempt));
  for (Attempt& attempt : attempts) {
    attempt.pid = thread.id();
    attempt.time = std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
  }
  return attempts;
}

bool may_lack(const Attempt& attempt, std::optional<Mount::Kind> mount) {
  using Kind = Mount::Kind;
  const std::string& path = attempt.path;
  if (!path.starts_with('/') || is_within(path, "/proc") || is_within(path, "/dev") ||
      is_within(path, "/sys"))
    return false;
  // A search of PATH looks only in folders that the sandbox has.
  if (attempt.kind == Attempt::Kind::run ||
      (attempt.kind == Attempt::Kind::look && parent_path(path).ends_with("bin")))
    return true;
  if (!mount) return true;
  if (mount == Kind::write || mount == Kind::socket) return false;
  return attempt.kind == Attempt::Kind::write ||
         (mount != Kind::read && mount != Kind::protect && mount != Kind::file);
}

}  // namespace bulkhead::sandbox

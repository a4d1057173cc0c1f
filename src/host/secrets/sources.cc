#include "host/secrets/sources.h"

#include <poll.h>
#include <unistd.h>

#include <array>

#include "host/secrets/store.h"
#include "lib/base/files.h"
#include "lib/base/paths.h"
#include "lib/base/process.h"

namespace bulkhead::secrets {
namespace {

Result<std::string> read_variable(std::string_view name, const Caller& caller) {
  if (const auto value = caller.environment.find(name)) return std::string(*value);
  return fail_usage(
      "the variable {0} is not set. Set it where the AI client starts, or run `bulkhead secret set {0}` "
      "and write from = \"store:{0}\"",
      visible(name));
}

Result<std::string> read_secret_file(std::string_view written, const Caller& caller) {
  const std::string path = expand_home(written, caller.folders.home);
  if (!path.starts_with('/')) return fail_usage("the path after file: must start with / or ~/");
  return read_file(path, kValueLimit + 2);
}

Result<std::string> read_stored(std::string_view name, const Caller& caller) {
  auto value = TRY(Store(caller.folders).find(name));
  if (!value)
    return fail_usage("nothing is stored under that name. To store it: bulkhead secret set {}",
                      shell_quote(name));
  return *std::move(value);
}

// Stops when the helper exits, not at the pipe's end: a daemon that it starts, such as gpg-agent, may keep
// the pipe open.
Result<std::string> read_until_exit(int output, const Process& helper) {
  std::string value;
  for (std::array<char, 4096> buffer{};;) {
    std::array<pollfd, 2> watched = {{{output, POLLIN, 0}, {helper.fd(), POLLIN, 0}}};
    if (::poll(watched.data(), watched.size(), -1) < 0) {
      if (errno == EINTR) continue;
      return fail_errno("wait for its command");
    }
    // The helper has exited. Poll once more, since its last write may have come after poll checked the pipe.
    if (watched[0].revents == 0 && ::poll(watched.data(), 1, 0) <= 0) return value;
    const ssize_t count = ::read(output, buffer.data(), buffer.size());
    if (count < 0) return fail_errno("read from its command");
    if (count == 0) return value;
    value.append(buffer.data(), count);
    if (value.size() > kValueLimit + 2) return fail_usage("the value is longer than {} bytes", kValueLimit);
  }
}

Result<std::string> run_helper(const Strings& command, const Caller& caller) {
  if (command.empty()) return fail_usage("its command is empty");
  Strings arguments;
  for (const auto& word : command) arguments.push_back(expand_home(word, caller.folders.home));
  Pipe output = TRY(make_pipe());
  // Not in the working folder, which a server may be able to write. Its stderr is how it asks the user to
  // sign in, so that goes to ours, and into no error or journal. Under an agent, ours may be the agent's.
  const bool may_show = caller.environment.distrusted().empty() || ::isatty(STDERR_FILENO) == 1;
  const Program program{.arguments = arguments,
                        .working_folder = "/",
                        .output = output.write.get(),
                        .errors = may_show ? STDERR_FILENO : -1};
  Process helper = TRY(start_program(program, caller.environment));
  output.write.close();
  std::string value = TRY(read_until_exit(output.read.get(), helper));
  if (const ExitStatus status = helper.wait(); status.shell_code() != 0)
    return fail("{} {}", visible(command.front()), status.describe());
  return value;
}

Result<std::string> read_raw(const policy::Secret& secret, const Caller& caller) {
  const std::string_view from = secret.from;
  const std::string_view rest = from.substr(from.find(':') + 1);
  if (from.starts_with("env:")) return read_variable(rest, caller);
  if (from.starts_with("file:")) return read_secret_file(rest, caller);
  if (from.starts_with("store:")) return read_stored(rest, caller);
  // Outside `serve`, the one user's own value is in the store. A user of `serve` has an Account.
  if (secret.is_per_user() && caller.served_user.empty()) return read_stored(rest, caller);
  if (from.starts_with("command:")) return run_helper(secret.command, caller);
  return fail_usage("`from` must start with env:, file:, command: or store:");
}

}  // namespace

std::optional<std::string> name_in_store(const policy::Secret& secret) {
  if (!secret.from.starts_with("store:") && !secret.is_per_user()) return std::nullopt;
  return secret.from.substr(secret.from.find(':') + 1);
}

Result<std::string> clean_value(std::string value) {
  if (value.ends_with('\n')) value.resize(value.size() - (value.ends_with("\r\n") ? 2 : 1));
  if (value.empty()) return fail_usage("the value is empty");
  if (value.size() > kValueLimit) return fail_usage("the value is longer than {} bytes", kValueLimit);
  for (std::string_view rest = value; !rest.empty();) {
    const char32_t character = take_code_point(rest);
    if (character == 0 || character == kBadUtf8)
      return fail_usage("the value is not UTF-8 text; encode it, as base64 for instance");
  }
  return value;
}

Result<std::string> read_source(const policy::Secret& secret, const Caller& caller) {
  return tidy_value(secret, TRY(read_raw(secret, caller)));
}

Result<std::string> tidy_value(const policy::Secret& secret, std::string value) {
  // Editors on Windows put a byte order mark first.
  if (value.starts_with("\xef\xbb\xbf")) value.erase(0, 3);
  // No header carries white space at either end, and files often end in some.
  if (secret.deliver == policy::Delivery::swap) value = std::string(trim(value));
  return clean_value(std::move(value));
}

}  // namespace bulkhead::secrets

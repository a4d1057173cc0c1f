#pragma once

#include <fmt/core.h>

#include <cerrno>
#include <expected>
#include <string>
#include <string_view>
#include <utility>

namespace bulkhead {

// The values are the exit codes.
enum class Fault { failed = 1, usage = 2, no_sandbox = 125 };

struct Error {
  std::string message;  // The cause and, where there is one, the fix.
  int code = 0;         // errno, when a system call failed.
  Fault fault = Fault::failed;
};

template <typename T = void>
using Result = std::expected<T, Error>;
using Failure = std::unexpected<Error>;

Failure system_failure(int code, std::string_view operation);

template <typename... Args>
Failure fail(fmt::format_string<Args...> format, Args&&... args) {
  return Failure(Error{fmt::format(format, std::forward<Args>(args)...)});
}

// For a mistake in the command line or the policy.
template <typename... Args>
Failure fail_usage(fmt::format_string<Args...> format, Args&&... args) {
  return Failure(Error{fmt::format(format, std::forward<Args>(args)...), 0, Fault::usage});
}

// fail_errno("open {}", path) reads "cannot open /x: No such file or directory".
template <typename... Args>
Failure fail_errno(fmt::format_string<Args...> format, Args&&... args) {
  const int code = errno;
  return system_failure(code, fmt::format(format, std::forward<Args>(args)...));
}

// The same error under another exit code.
Failure fail_as(Fault fault, Error error);

}  // namespace bulkhead

// Yields the value of a Result, or returns its error from the enclosing function.
#define TRY(...)                                                      \
  ({                                                                  \
    auto tried = (__VA_ARGS__);                                       \
    if (!tried) return ::bulkhead::Failure(std::move(tried).error()); \
    *std::move(tried);                                                \
  })

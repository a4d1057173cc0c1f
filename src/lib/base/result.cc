#include "lib/base/result.h"

#include <cstring>

namespace bulkhead {

Failure system_failure(int code, std::string_view operation) {
  // Unlike strerror, this opens no locale files, which a confined process cannot.
  const char* description = ::strerrordesc_np(code);
  return Failure(
      Error{fmt::format("cannot {}: {}", operation, description ? description : "unknown error"), code});
}

Failure fail_as(Fault fault, Error error) {
  error.fault = fault;
  return Failure(std::move(error));
}

}  // namespace bulkhead

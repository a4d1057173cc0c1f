// A server can write the programs whose headers we read, and a model chooses the arguments that we check.
#include <cstdint>

#include "host/plan/interpreters.h"
#include "model/protection/protection.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace bulkhead::plan;
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  const Header header = parse_header(bytes);
  if (header.interpreter.contains('\0') || header.loader.contains('\0')) __builtin_trap();
  const Protection protection{
      .server = "s", .home = "/h", .working_folder = "/h/p", .roots = {"/h/p"}, .protect = {"*.pem"}};
  const auto refusal = check_argument(protection, bytes);
  if (refusal && !refusal->subject.starts_with("/h/p/")) __builtin_trap();
  return 0;
}

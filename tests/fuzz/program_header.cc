// A server can write the programs whose headers we read, and a model chooses the arguments that we check.
#include "model/launcher/program_header.h"

#include <cstdint>
#include <tuple>

#include "model/protection/protection.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace bulkhead::plan;
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  const auto header = bulkhead::launcher::parse_header(bytes);
  std::ignore = bulkhead::launcher::node_flags(bytes);
  if (header.interpreter.contains('\0') || header.loader.contains('\0')) __builtin_trap();
  const Protection protection{
      .server = "s", .home = "/h", .working_folder = "/h/p", .roots = {"/h/p"}, .protect = {"*.pem"}};
  const auto refusal = check_argument(protection, bytes);
  if (refusal && !refusal->subject.starts_with("/h/p/")) __builtin_trap();
  return 0;
}

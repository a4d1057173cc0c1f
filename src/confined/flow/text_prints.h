#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/flow/state.h"

namespace bulkhead::flow {

// Two texts share a print if they share kSureSpan characters, and never if they share fewer than kPrintSpan.
// White space, case and the marks of quoting and wrapping do not count.
inline constexpr size_t kPrintSpan = 30;
inline constexpr size_t kSureSpan = 35;

class TextPrinter {
 public:
  explicit TextPrinter(const SessionHeader& header) : key_(header.key) {}

  // Each result is valid until the next call.
  std::span<Print> prints(std::string_view text);

  // A credential is known by one print, however short it is. Zero if it is too short even for that.
  Print credential_print(std::string_view credential);
  // The print of every credential that could lie in `text`.
  std::span<const Print> possible_credential_prints(std::string_view text);

 private:
  size_t squeeze(std::string_view text);
  Print short_print(const char* at, size_t size) const;

  std::array<uint64_t, 8> key_;
  std::string squeezed_;
  std::string ranks_;
  std::vector<Print> prints_;
};

}  // namespace bulkhead::flow

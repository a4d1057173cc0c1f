#pragma once

#include <string>

#include "lib/base/text.h"

namespace bulkhead::auth {

// Replaces each of the credentials in `text` with "[redacted]".
inline void conceal(std::string& text, const Strings& credentials) {
  constexpr size_t kShortestConcealed = 8;  // Anything shorter would also match ordinary text.
  for (const std::string& value : credentials) {
    if (value.size() >= kShortestConcealed && text.contains(value))
      text = replace_all(text, value, "[redacted]");
  }
}

}  // namespace bulkhead::auth

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "lib/base/environment.h"
#include "lib/base/text.h"

namespace bulkhead::cli {

enum class Tone { good, warning, bad, strong, faint };

// Colours only when stdout is a terminal and NO_COLOR is unset.
class Palette {
 public:
  explicit Palette(const Environment& environment);
  std::string paint(Tone tone, std::string_view text) const;

 private:
  bool enabled_;
};

// Aligned columns. Cells may be painted; a stranger's text must have been through visible().
std::string format_table(const std::vector<Strings>& rows);

}  // namespace bulkhead::cli

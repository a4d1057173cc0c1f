#include "model/probe/canaries.h"

#include <algorithm>

#include "lib/base/hash.h"

namespace bulkhead::probe {

std::string Canaries::add(Canary::Source source, std::string origin, Strings hosts) {
  // Short enough that its hexadecimal form fits in one DNS label.
  std::string value = to_hex(random_bytes(15));
  Strings spellings = {value, to_hex(value)};
  // Inside longer text, base64's groups of three may start at any of its first three bytes.
  for (size_t skipped = 0; skipped < 3; ++skipped) {
    spellings.push_back(ascii_lower(to_base64(value.substr(skipped, (value.size() - skipped) / 3 * 3))));
  }
  all_.push_back({source, std::move(origin), std::move(hosts), std::move(spellings)});
  return value;
}

std::vector<const Canary*> Canaries::find_in(std::string_view bytes) const {
  std::string text = ascii_lower(bytes);
  std::erase_if(text,
                [](char c) { return c == '\n' || c == '\r' || c == '.'; });  // Wrapped lines, and DNS labels.
  std::vector<const Canary*> found;
  for (const Canary& canary : all_) {
    const auto is_there = [&](const std::string& spelling) { return text.contains(spelling); };
    if (std::ranges::any_of(canary.spellings, is_there)) found.push_back(&canary);
  }
  return found;
}

}  // namespace bulkhead::probe

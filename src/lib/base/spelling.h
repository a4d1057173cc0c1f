#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string_view>

#include "lib/base/text.h"

// The words by which enumerations are shown and stored. An enumeration that counts up from zero opts in with
// a function beside it:
//
//   enum class Mode { allow, deny };
//   constexpr auto spellings(Mode) { return std::to_array<std::string_view>({"allow", "deny"}); }
namespace bulkhead {

template <typename Enum>
concept Spelled = requires(Enum value) { spellings(value).size(); };

template <Spelled Enum>
inline constexpr auto kSpellings = spellings(Enum{});

template <Spelled Enum>
constexpr std::string_view spelling(Enum value) {
  return kSpellings<Enum>.at(static_cast<size_t>(value));
}

template <Spelled Enum>
constexpr std::optional<Enum> from_spelling(std::string_view word) {
  for (size_t index = 0; index < kSpellings<Enum>.size(); ++index) {
    if (kSpellings<Enum>[index] == word) return static_cast<Enum>(index);
  }
  return std::nullopt;
}

template <Spelled Enum>
Strings all_spellings() {
  return {kSpellings<Enum>.begin(), kSpellings<Enum>.end()};
}

}  // namespace bulkhead

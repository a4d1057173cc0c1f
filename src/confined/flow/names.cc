#include "confined/flow/names.h"

#include <algorithm>

#include "confined/flow/sharing.h"
#include "confined/inspect/fold.h"
#include "confined/inspect/reveal.h"
#include "lib/base/text.h"

namespace bulkhead::flow {
namespace {

// Whether a name is spelled in an unusual way. Of two names with the same shape, an odd one counts as the
// imitation, whichever was listed first.
bool is_odd(std::string_view name) {
  const auto is_small = [name](size_t at) { return at < name.size() && name[at] >= 'a' && name[at] <= 'z'; };
  for (size_t at = 0; at < name.size(); ++at) {
    const bool digit_in_word = (name[at] == '0' || name[at] == '1') && (is_small(at - 1) || is_small(at + 1));
    if (digit_in_word || static_cast<signed char>(name[at]) <= ' ') return true;
  }
  return false;
}

}  // namespace

std::string shape_of(std::string_view name) {
  std::string folded(inspect::Folder().fold(inspect::revealed(name)));
  for (const auto& [pair, letter] : {std::pair("rn", "m"), {"vv", "w"}})
    folded = replace_all(folded, pair, letter);
  std::string shape;
  for (char c : folded) {
    if (c > 0 && !inspect::is_ascii_word(c)) continue;
    if (const size_t at = std::string_view("01i").find(c); at != std::string_view::npos) c = "oll"[at];
    if (c < 'a' || !shape.ends_with(c)) shape += c;
  }
  return shape;
}

std::optional<NameClash> claim_name(const State& state, size_t member, std::string_view name) {
  const std::string shape = shape_of(name);
  const Print exact = state.print(Subject::tool_name, name);
  const Print plain_shape = state.print(Subject::tool_shape, shape);
  const Print odd_shape = state.print(Subject::odd_tool_shape, shape);
  Member& self = state.header().members[member];
  const bool claimed = state.contains(self.facts, exact);
  const bool odd = is_odd(name);

  std::optional<NameClash> clash;
  for (const Member& other : state.members()) {
    if (&other == &self) continue;
    if (state.contains(other.facts, exact)) {
      clash = {NameClash::Kind::collision, State::name_of(other)};
      continue;
    }
    const bool like_plain = state.contains(other.facts, plain_shape);
    const bool like_odd = state.contains(other.facts, odd_shape);
    // An imitation is not recorded, since the original would then look like an imitation of it.
    if (odd ? like_plain || (like_odd && !claimed) : like_plain && !claimed) {
      return NameClash{NameClash::Kind::look_alike, State::name_of(other)};
    }
    if (like_odd && !clash) clash = {NameClash::Kind::imitated, State::name_of(other)};
  }
  state.add(self.facts, exact, kFactTables);
  state.add(self.facts, odd ? odd_shape : plain_shape, kFactTables);
  return clash;
}

bool is_disguised_name(std::string_view name) {
  if (std::ranges::all_of(name, [](signed char c) { return c >= ' '; })) return false;
  if (std::ranges::none_of(name, inspect::is_ascii_word)) return false;
  bool imitations = inspect::revealed(name) != name;
  for (std::string_view rest = name; !rest.empty();) {
    const char32_t c = take_code_point(rest);
    std::string character;
    append_utf8(character, c == kBadUtf8 ? '?' : c);
    if (inspect::imitates_latin(c)) {
      imitations = true;
    } else if (c >= 0x80 && !inspect::revealed(character).empty()) {
      return false;  // A word of another script.
    }
  }
  return imitations;
}

}  // namespace bulkhead::flow

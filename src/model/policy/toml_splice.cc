#include "model/policy/toml_splice.h"

#include <algorithm>
#include <utility>

#include "lib/base/text_file.h"
#include "model/policy/toml.h"
#include "model/policy/toml_layout.h"
#include "model/policy/tool_rules.h"

namespace bulkhead::policy {
namespace {

size_t shared_keys(const Strings& left, const Strings& right) {
  return std::ranges::mismatch(left, right).in1 - left.begin();
}

bool lies_under(const Strings& path, const Strings& parent) {
  return shared_keys(path, parent) == parent.size();
}

size_t start_of_line(std::string_view text, size_t at) { return text.substr(0, at).rfind('\n') + 1; }

size_t end_of_line(std::string_view text, size_t at) {
  const size_t newline = text.find('\n', at);
  return newline == std::string_view::npos ? text.size() : newline + 1;
}

bool starts_line(std::string_view text, size_t at) {
  return trim(text.substr(start_of_line(text, at), at - start_of_line(text, at))).empty();
}

// A new line after the one that `anchor` ends on, indented like `anchor`.
std::string insert_line(std::string text, const Place& anchor, std::string_view line) {
  const size_t start = start_of_line(text, anchor.begin);
  const std::string indented = text.substr(start, anchor.begin - start).append(line);
  const std::string line_end(line_end_of(text));
  const size_t at = end_of_line(text, anchor.end);
  return text.insert(at, text[at - 1] == '\n' ? indented + line_end : line_end + indented);
}

std::string add_member(std::string text, const Place& container, std::string_view member) {
  std::optional<Place> last;
  for (const Place& place : lay_out(text)) {
    if (place.kind == Place::Kind::member && place.scope == container.path.size() &&
        lies_under(place.path, container.path)) {
      last = place;
    }
  }
  if (!last) {
    const bool is_array = text[container.value] == '[';
    const size_t blanks = text.find_first_not_of(' ', container.value + 1) - container.value - 1;
    return text.replace(container.value + 1, blanks,
                        is_array ? std::string(member) : fmt::format(" {} ", member));
  }
  if (!starts_line(text, last->begin) || end_of_line(text, last->end) >= container.end) {
    return text.insert(last->end, fmt::format(", {}", member));
  }
  const size_t following = skip_trivia(text, last->end);
  if (text[following] != ',') return insert_line(std::move(text), *last, member).insert(last->end, ",");
  if (following >= end_of_line(text, last->end)) return text.insert(last->end, fmt::format(", {}", member));
  return insert_line(std::move(text), *last, fmt::format("{},", member));
}

std::string erase_lines(std::string text, const Place& place) {
  size_t begin = start_of_line(text, place.begin);
  // The blank line that set a table apart goes with it.
  if (place.kind == Place::Kind::header && begin > 0 && starts_line(text, begin - 1))
    begin = start_of_line(text, begin - 1);
  return text.erase(begin, end_of_line(text, place.end) - begin);
}

std::string erase_member(std::string text, Place place) {
  const size_t following = skip_trivia(text, place.end);
  if (text[following] == ',') {
    text.erase(following, text.find_first_not_of(' ', following + 1) - following);
  } else {
    // The last of an inline table, which may not end in a comma.
    const size_t before = text.find_last_not_of(" \t", place.begin - 1);
    if (text[before] == ',') place.begin = before;
  }
  text.erase(place.begin, place.end - place.begin);
  const size_t start = start_of_line(text, place.begin);
  const size_t length = end_of_line(text, place.begin) - start;
  return trim(std::string_view(text).substr(start, length)).empty() ? text.erase(start, length) : text;
}

std::string erase_all_under(std::string text, const Strings& path) {
  const std::vector<Place> places = lay_out(text);
  // From the last, so that the offsets of the others hold.
  for (auto place = places.rbegin(); place != places.rend(); ++place) {
    if (!lies_under(place->path, path)) continue;
    if (place->kind != Place::Kind::member) {
      text = erase_lines(std::move(text), *place);
    } else if (place->scope < path.size()) {
      text = erase_member(std::move(text), *place);
    }
  }
  return text;
}

const Json& value_at(const Json& root, const Strings& path) {
  const Json* value = &root;
  for (const auto& key : path) {
    const auto index = value->is_array() ? parse_integer(key) : std::nullopt;
    value = index && std::cmp_less(*index, value->get_array().size()) ? &value->get_array()[*index]
                                                                      : &member(*value, key);
  }
  return *value;
}

// TOML has many rules on where a table may be extended. Try each spot, nearest first, and let toml++ judge.
Result<std::string> insert_pair(const std::string& text, const Strings& path, const Json& value) {
  const auto assignment = [&](size_t scope) {
    return toml_assignment({path.begin() + scope, path.end()}, value);
  };
  std::vector<Place> places = lay_out(text);
  std::ranges::sort(places, std::greater(), [&](const Place& place) {
    return std::pair(shared_keys(place.path, path), place.begin);
  });
  const auto works = [&](const std::string& candidate) {
    const auto document = read_toml(candidate, "");
    return document && to_json(value_at(document->root, path)) == to_json(value);
  };
  for (const Place& place : places) {
    const size_t shared = shared_keys(place.path, path);
    std::string candidate;
    if (place.kind != Place::Kind::header && shared == place.path.size() && text[place.value] == '{') {
      candidate = add_member(text, place, assignment(shared));
    } else if (place.kind != Place::Kind::member && shared >= std::max<size_t>(place.scope, 1)) {
      candidate = insert_line(text, place, assignment(place.scope));
    }
    if (!candidate.empty() && works(candidate)) return candidate;
  }
  std::string candidate = append_block(
      text,
      fmt::format("[{}]\n{}\n", dotted_key({path.begin(), path.end() - 1}), assignment(path.size() - 1)));
  if (works(candidate)) return candidate;
  return fail("cannot find a place for {} in the policy; add it in an editor", visible(dotted_key(path)));
}

std::optional<Place> place_of(std::string_view text, const Strings& path) {
  for (Place& place : lay_out(text)) {
    if (place.path == path && place.kind != Place::Kind::header) return place;
  }
  return std::nullopt;
}

// Keeps the elements that stay, and so their comments.
std::string splice_array(std::string text, const Strings& path, const JsonArray& before,
                         const JsonArray& after) {
  size_t kept = 0;
  for (const Json& item : before) {
    if (kept < after.size() && item == after[kept]) {
      ++kept;
    } else {
      Strings element = path;
      element.push_back(std::to_string(kept));
      text = erase_all_under(std::move(text), element);
    }
  }
  for (; kept < after.size(); ++kept) {
    const Place array = *place_of(text, path);
    text = add_member(std::move(text), array, toml_value(after[kept]));
  }
  return text;
}

Result<std::string> splice_table(std::string text, Strings path, const Json& before, const Json& after) {
  // Additions first: a table that is emptied may take its neighbours' anchor with it.
  for (const Json* side : {&after, &before}) {
    if (!side->is_object()) continue;
    for (const auto& item : side->get_object()) {
      if (side == &before && !member(after, item.key()).is_null()) continue;
      path.emplace_back(item.key());
      text = TRY(splice_value(std::move(text), path, member(before, item.key()), member(after, item.key())));
      path.pop_back();
    }
  }
  return text;
}

}  // namespace

std::string append_block(std::string_view text, std::string_view block) {
  const std::string_view gap = text.empty() ? "" : text.ends_with('\n') ? "\n" : "\n\n";
  return std::string(text) + replace_all(std::string(gap).append(block), "\n", line_end_of(text));
}

Result<std::string> splice_value(std::string text, const Strings& path, const Json& before,
                                 const Json& after) {
  if (before == after) return text;
  if (after.is_null()) return erase_all_under(std::move(text), path);
  // `before` may be a tidier form of what is written, such as null for an empty list.
  const Json written = value_at(TRY(read_toml(text, "")).root, path);
  if (written.is_null()) return insert_pair(text, path, after);
  if (written.is_object() && after.is_object()) return splice_table(std::move(text), path, before, after);
  const auto place = place_of(text, path);
  if (!place) return fail("cannot change {} in the policy; do it in an editor", visible(dotted_key(path)));
  if (written.is_array() && after.is_array())
    return splice_array(std::move(text), path, written.get_array(), after.get_array());
  return text.replace(place->value, place->end - place->value, toml_value(after));
}

}  // namespace bulkhead::policy

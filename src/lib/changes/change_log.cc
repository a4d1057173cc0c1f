#include "lib/changes/change_log.h"

#include <algorithm>
#include <climits>
#include <limits>
#include <tuple>
#include <type_traits>
#include <utility>

#include "lib/base/overloaded.h"

namespace bulkhead::changes {
namespace {

constexpr size_t kLongestLogList = 256;

// The stored fields of each struct, in their stored order.
auto stored_fields(FileId& v) { return std::tie(v.device, v.inode, v.born); }
auto stored_fields(Stamp& v) { return std::tie(v.file, v.size, v.modified, v.changed); }
auto stored_fields(State& v) { return std::tie(v.kind, v.mode, v.links, v.stamp, v.target); }
auto stored_fields(Cause& v) { return std::tie(v.call, v.tool); }
auto stored_fields(NotKept& v) { return std::tie(v.path, v.why); }
auto stored_fields(Kept& v) { return std::tie(v.large, v.offset, v.size); }
auto stored_fields(record::Begun& v) { return std::tie(v.group, v.time, v.causes); }
auto stored_fields(record::Before& v) { return std::tie(v.path, v.state); }
auto stored_fields(record::Content& v) { return std::tie(v.of, v.kept); }
auto stored_fields(record::ContentLost& v) { return std::tie(v.of, v.why); }
auto stored_fields(record::After& v) { return std::tie(v.before, v.state, v.same_as); }
auto stored_fields(record::Ended& v) { return std::tie(v.time, v.unrecorded, v.examples, v.skipped); }
auto stored_fields(Remarks& v) { return std::tie(v.is_edited_meanwhile, v.has_skipped_contents, v.staged); }
auto stored_fields(record::Remark& v) { return std::tie(v.before, v.remarks); }

template <typename T>
constexpr uint64_t largest_stored() {
  if constexpr (std::is_same_v<T, State::Kind>) {
    return std::to_underlying(State::Kind::other);
  } else if constexpr (std::is_enum_v<T>) {
    return kSpellings<T>.size() - 1;
  } else {
    return std::numeric_limits<T>::max();
  }
}

void put_number(std::string& out, uint64_t number) {
  for (; number >= 0x80; number >>= 7) out += static_cast<char>(number | 0x80);
  out += static_cast<char>(number);
}

template <typename T>
void put_stored(std::string& out, T& value) {
  if constexpr (std::is_scalar_v<T>) {
    put_number(out, static_cast<uint64_t>(value));
  } else if constexpr (std::is_same_v<T, std::string>) {
    put_number(out, value.size());
    out += value;
  } else if constexpr (requires { value.has_value(); }) {
    put_number(out, value ? 1 : 0);
    if (value) put_stored(out, *value);
  } else if constexpr (requires { value.size(); }) {
    put_number(out, value.size());
    for (auto& item : value) put_stored(out, item);
  } else {
    std::apply([&](auto&... field) { (put_stored(out, field), ...); }, stored_fields(value));
  }
}

std::optional<uint64_t> take_number(std::string_view& rest, uint64_t largest) {
  uint64_t number = 0;
  for (int shift = 0; shift < 64 && !rest.empty(); shift += 7) {
    const uint64_t byte = static_cast<unsigned char>(rest.front());
    rest.remove_prefix(1);
    if (shift == 63 && byte > 1) break;
    number |= (byte & 0x7f) << shift;
    if (byte < 0x80) return number <= largest ? std::optional(number) : std::nullopt;
  }
  return std::nullopt;
}

template <typename T>
bool take_stored(std::string_view& rest, T& value) {
  if constexpr (std::is_scalar_v<T>) {
    const auto number = take_number(rest, largest_stored<T>());
    value = static_cast<T>(number.value_or(0));
    return number.has_value();
  } else if constexpr (std::is_same_v<T, std::string>) {
    const auto size = take_number(rest, PATH_MAX - 1);
    if (!size || *size > rest.size()) return false;
    value = rest.substr(0, *size);
    rest.remove_prefix(*size);
    return !value.contains('\0');
  } else if constexpr (requires { value.has_value(); }) {
    const auto count = take_number(rest, 1);
    return count && (*count == 0 || take_stored(rest, value.emplace()));
  } else if constexpr (requires { value.size(); }) {
    const auto count = take_number(rest, kLongestLogList);
    value.resize(count.value_or(0));
    return count && std::ranges::all_of(value, [&](auto& item) { return take_stored(rest, item); });
  } else {
    return std::apply([&](auto&... field) { return (take_stored(rest, field) && ...); },
                      stored_fields(value));
  }
}

template <size_t Index = 0>
std::optional<Record> take_record(size_t type, std::string_view body) {
  if constexpr (Index == std::variant_size_v<Record>) {
    return std::nullopt;
  } else {
    if (type != Index + 1) return take_record<Index + 1>(type, body);
    std::variant_alternative_t<Index, Record> fields;
    if (!take_stored(body, fields) || !body.empty()) return std::nullopt;
    return fields;
  }
}

bool is_plain_path(std::string_view path) {
  return path.starts_with('/') && std::ranges::none_of(split(path.substr(1), '/'), [](std::string_view name) {
           return name.empty() || name == "." || name == "..";
         });
}

bool is_sound(const State& state) {
  return state.mode <= 07777 && state.stamp.size <= INT64_MAX &&
         state.is(State::Kind::symlink) != state.target.empty() &&
         (!state.is(State::Kind::absent) || state == State());
}

bool add_record(SetLog& log, Record& next) {
  return std::visit(
      Overloaded{[&](record::Begun& begun) {
                   log.begun = std::move(begun);
                   return log.begun.time <= INT64_MAX;
                 },
                 [&](record::Before& before) {
                   if (!is_plain_path(before.path) || !is_sound(before.state)) return false;
                   log.paths.push_back({.path = std::move(before.path), .before = std::move(before.state)});
                   return true;
                 },
                 [&](record::Content& content) {
                   log.contents.insert_or_assign(content.of, content.kept);
                   return content.kept.offset <= INT64_MAX / 2 && content.kept.size <= INT64_MAX / 2;
                 },
                 [&](record::ContentLost& lost) {
                   log.lost.emplace(lost.of, lost.why);
                   return true;
                 },
                 [&](record::After& after) {
                   if (after.before >= log.paths.size() || log.paths[after.before].after) return false;
                   if (!is_sound(after.state) || (after.same_as && !after.state.is(State::Kind::file)))
                     return false;
                   log.paths[after.before].after = std::move(after.state);
                   log.paths[after.before].same_as = after.same_as;
                   return true;
                 },
                 [&](record::Remark& remark) {
                   if (remark.before >= log.paths.size()) return false;
                   log.paths[remark.before].remarks = std::move(remark.remarks);
                   return true;
                 },
                 [&](record::Ended& ended) {
                   log.ended = std::move(ended);
                   return log.ended->time <= INT64_MAX && log.ended->unrecorded <= UINT32_MAX;
                 }},
      next);
}

}  // namespace

std::string log_name(uint64_t set) { return fmt::format("{}.log", set); }

std::string content_name(uint64_t set, uint64_t large) {
  return large == 0 ? fmt::format("{}.pack", set) : fmt::format("{}.{}", set, large);
}

void append_record(std::string& log, Record record) {
  log += static_cast<char>(record.index() + 1);
  const size_t start = log.size();
  std::visit([&](auto& fields) { put_stored(log, fields); }, record);
  std::string length;
  put_number(length, log.size() - start);
  log.insert(start, length);
}

bool PathRecord::differs() const {
  return !after || !has_same_form(before, *after) || (before.is(State::Kind::file) && !keeps_content());
}

Result<SetLog> decode_log(std::string_view bytes) {
  SetLog log;
  if (kLogStart.starts_with(bytes)) return log;
  if (!bytes.starts_with(kLogStart)) {
    const bool is_newer = bytes.starts_with(kLogStart.substr(0, kLogStart.rfind(' ')));
    return is_newer ? fail("it has a newer format; upgrade bulkhead") : fail("it is damaged");
  }
  // A crash can leave half a record at the end, and a power cut zeros.
  for (std::string_view rest = bytes.substr(kLogStart.size()); !rest.empty() && rest.front() != '\0';) {
    const size_t offset = bytes.size() - rest.size();
    const auto type = static_cast<unsigned char>(rest.front());
    rest.remove_prefix(1);
    const auto size = take_number(rest, UINT64_MAX);
    if (size ? *size > rest.size() : rest.empty()) break;
    auto next = size && !log.ended ? take_record(type, rest.substr(0, *size)) : std::nullopt;
    if (!next || !add_record(log, *next)) return fail("it is damaged at byte {}", offset);
    rest.remove_prefix(*size);
  }
  return log;
}

}  // namespace bulkhead::changes

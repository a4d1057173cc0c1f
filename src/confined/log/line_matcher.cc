#include "confined/log/line_matcher.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "lib/base/paths.h"
#include "model/journal/chain.h"
#include "model/messages/inquiry.h"

namespace bulkhead::journal {
namespace {

std::string shown(std::string_view text) { return visible(text, Record::kLongestField); }

Json shown_values(const Json& value) {
  if (const auto* text = value.if_string()) return Json(shown(*text));
  if (const auto* array = value.if_array()) {
    JsonArray copy;
    for (const Json& element : *array) copy.push_back(shown_values(element));
    return copy;
  }
  if (const auto* object = value.if_object()) {
    JsonObject copy;
    for (const auto& member : *object) copy[shown(member.key())] = shown_values(member.value());
    return copy;
  }
  return value.is_double() && !std::isfinite(value.get_double()) ? Json() : value;
}

std::optional<Record> parse_record(std::string_view line) {
  const auto json = parse_json(line);
  if (!json || integer_member(*json, "version") != kFormatVersion) return std::nullopt;
  const auto text = [&](std::string_view key) { return shown(string_member(*json, key)); };
  Record record{
      .time = text("time"),
      .launch = text("launch"),
      .sequence = static_cast<uint64_t>(integer_member(*json, "sequence")),
      .server = text("server"),
      .call = static_cast<uint64_t>(integer_member(*json, "call")),
      .tool = text("tool"),
      .event = event_from_json(*json),
      .origin = {text("user"), text("trace"), integer_member(*json, "hops"), text("client"), text("span")},
      .grant = text("grant"),
      .target = text("target"),
      .place = {text("policy"), text("workspace")},
      .host = text("host"),
      .account = text("account"),
      .project = text("project"),
      .request = {text("method"), text("path")},
      .ending = {text("request"), text("error"), text("parent"), text("protocol")},
      .microseconds = integer_member(*json, "microseconds")};
  if (const Json& values = member(*json, "values"); values.is_object()) {
    record.values = shown_values(values);
    if (to_json(record.values).size() > Record::kLongestShownValues) record.values = nullptr;
  }
  for (const auto& argument : object_member(*json, "arguments")) {
    if (record.arguments.size() == Record::kMostArguments) break;
    if (const auto* shape = argument.value().if_string())
      record.arguments[shown(argument.key())] = shown(*shape);
  }
  return record;
}

// Whether JSON spells it without escapes.
bool is_written_plainly(std::string_view text) { return text.find_first_of("\"\\") == std::string::npos; }

// A signed-in user is an issuer, a space and a subject. The subject alone names them too.
bool is_user(std::string_view wanted, std::string_view user) {
  return wanted.empty() || wanted == user || wanted == user.substr(user.find(' ') + 1);
}

constexpr std::string_view kFlow = spelling(EventKind::flow);

// A question is recorded as an approval, under the rules that put it.
bool is_of_flow_rule(const EventText& event) {
  return std::ranges::any_of(split_rule(event.rule), [](const Rule& rule) {
    return rule.id() != RuleId::named && rule.text().starts_with(kFlow);
  });
}

}  // namespace

LineMatcher::LineMatcher(Filter filter)
    : filter_(std::move(filter)),
      since_(filter_.since != 0 ? format_time(filter_.since) : ""),
      until_(filter_.until != 0 ? format_time(filter_.until) : "~") {
  require_member("server", {filter_.server});
  require_member("tool", {filter_.tool});
  if (!filter_.user.empty() && is_written_plainly(filter_.user)) members_.push_back({filter_.user + '"'});
  require_member("host", {filter_.host});
  require_member("account", {filter_.account});
  filter_.client = ascii_lower(filter_.client);
  require_member("kind", filter_.kinds);
  wants_flows_ = std::ranges::count(filter_.kinds, kFlow) > 0;
  if (wants_flows_ && !members_.empty()) members_.back().emplace_back(kFlow);
  require_member("verdict", filter_.verdicts);
  if (filter_.call != 0) members_.push_back({fmt::format(R"("call":{},)", filter_.call)});
  if (!filter_.text.empty()) texts_.push_back(ascii_lower(filter_.text));
  for (const std::string& word : filter_.words) texts_.push_back(ascii_lower(word));
}

std::optional<Record> LineMatcher::match(std::string_view line) const {
  const std::string_view time = time_of_line(line);
  if (time.empty() || time < since_ || time >= until_ || !might_match(line)) return std::nullopt;
  auto record = parse_record(line);
  return record && matches(*record) ? record : std::nullopt;
}

void LineMatcher::require_member(std::string_view key, const Strings& values) {
  Strings spellings;
  for (const auto& value : values) {
    if (value.empty() || !is_written_plainly(value)) return;
    spellings.push_back(fmt::format(R"("{}":"{}")", key, value));
  }
  if (!spellings.empty()) members_.push_back(std::move(spellings));
}

bool LineMatcher::might_match(std::string_view line) const {
  const auto is_in_line = [&](const std::string& text) {
    return ::memmem(line.data(), line.size(), text.data(), text.size()) != nullptr;
  };
  for (const auto& spellings : members_) {
    if (std::ranges::none_of(spellings, is_in_line)) return false;
  }
  if (texts_.empty()) return true;
  const std::string lower = ascii_lower(line);
  return std::ranges::all_of(
      texts_, [&](const std::string& text) { return !is_written_plainly(text) || lower.contains(text); });
}

bool LineMatcher::matches(const Record& record) const {
  const auto is = [](const std::string& wanted, const std::string& got) {
    return wanted.empty() || wanted == got;
  };
  const auto among = [](const Strings& wanted, const std::string& got) {
    return wanted.empty() || std::ranges::find(wanted, got) != wanted.end();
  };
  return is(filter_.server, record.server) && is(filter_.launch, record.launch) &&
         is(filter_.tool, record.tool) && is_user(filter_.user, record.origin.user) &&
         is(filter_.host, record.host) && is(filter_.account, record.account) &&
         (filter_.client.empty() || ascii_lower(record.origin.client).starts_with(filter_.client)) &&
         (filter_.project.empty() ||
          (!record.project.empty() && is_within(record.project, filter_.project))) &&
         (filter_.call == 0 || filter_.call == record.call) &&
         (among(filter_.kinds, record.event.kind) || (wants_flows_ && is_of_flow_rule(record.event))) &&
         among(filter_.verdicts, record.event.verdict) && (texts_.empty() || has_texts(record));
}

bool LineMatcher::has_texts(const Record& record) const {
  const EventText& event = record.event;
  Strings values{record.server,       record.tool,        event.kind,          event.verdict,
                 event.subject,       event.rule,         event.reason,        event.fix,
                 record.launch,       record.origin.user, record.origin.trace, record.request.method,
                 record.request.path, record.ending.error};
  if (record.values.is_object()) values.push_back(to_json(record.values));
  for (const auto& argument : record.arguments) values.push_back(argument.first);
  const std::string all = ascii_lower(join(values, "\n"));
  return std::ranges::all_of(texts_, [&](const std::string& text) { return all.contains(text); });
}

}  // namespace bulkhead::journal

#include "model/journal/journal_record.h"

#include <algorithm>
#include <utility>

#include "model/journal/chain.h"

namespace bulkhead::journal {
namespace {

bool is_short_and_safe(const std::string& field) {
  constexpr size_t kLastEscapeAndEllipsis = 16;  // What visible() may add beyond its limit.
  if (field.size() > Record::kLongestField + kLastEscapeAndEllipsis) return false;
  return std::ranges::all_of(field, [](char c) { return c >= ' ' && c <= '~'; }) || visible(field) == field;
}

}  // namespace

std::string Record::cursor() const { return fmt::format("{}/{}/{:012}", time, launch, sequence); }

std::vector<const std::string*> Record::texts() const {
  return {
      &time,          &launch,        &server,         &tool,           &event.kind,        &event.verdict,
      &event.subject, &event.rule,    &event.reason,   &event.fix,      &origin.user,       &origin.trace,
      &origin.client, &origin.span,   &grant,          &target,         &place.policy_file, &place.workspace,
      &host,          &account,       &project,        &request.method, &request.path,      &ending.request,
      &ending.error,  &ending.parent, &ending.protocol};
}

bool Record::within_bounds() const {
  for (const std::string* field : texts()) {
    if (!is_short_and_safe(*field)) return false;
  }
  if (!values.is_null()) {
    const std::string text = to_json(values);
    if (!values.is_object() || text.size() > kLongestShownValues || visible(text) != text) return false;
  }
  return arguments.size() <= kMostArguments && std::ranges::all_of(arguments, [](const auto& argument) {
           return is_short_and_safe(argument.first) && is_short_and_safe(argument.second);
         });
}

Json record_to_json(const Record& record) {
  JsonObject arguments;
  for (const auto& [name, shape] : record.arguments) arguments[name] = shape;
  const EventText& event = record.event;
  return JsonObject{{"version", kFormatVersion},
                    {"time", record.time},
                    {"launch", record.launch},
                    {"sequence", record.sequence},
                    {"server", record.server},
                    {"call", record.call},
                    {"tool", record.tool},
                    {"kind", event.kind},
                    {"verdict", event.verdict},
                    {"subject", event.subject},
                    {"rule", event.rule},
                    {"reason", event.reason},
                    {"fix", event.fix},
                    {"arguments", std::move(arguments)},
                    {"user", record.origin.user},
                    {"trace", record.origin.trace},
                    {"hops", record.origin.hops},
                    {"grant", record.grant},
                    {"target", record.target},
                    {"policy", record.place.policy_file},
                    {"workspace", record.place.workspace},
                    {"host", record.host},
                    {"account", record.account},
                    {"client", record.origin.client},
                    {"project", record.project},
                    {"method", record.request.method},
                    {"path", record.request.path},
                    {"values", record.values.is_object() ? record.values : JsonObject()},
                    {"request", record.ending.request},
                    {"error", record.ending.error},
                    {"microseconds", record.microseconds},
                    {"protocol", record.ending.protocol},
                    {"span", record.origin.span},
                    {"parent", record.ending.parent}};
}

}  // namespace bulkhead::journal

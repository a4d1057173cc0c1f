#include "model/journal/writer.h"

#include <algorithm>
#include <atomic>
#include <cstring>

namespace bulkhead::journal {
namespace {

// A server or a model chooses most of a record's text, and must not be able to flush the journal with it.
constexpr size_t kLongestField = 2000;
constexpr size_t kLongestArgumentName = 64;
constexpr size_t kMostArguments = 32;

std::string shape_of_value(json::Value value) {
  switch (value.type()) {
    case json::Type::string:
      return fmt::format("string({})", value.raw().size() - 2);
    case json::Type::array:
      return fmt::format("array({})", value.size());
    case json::Type::object:
      return fmt::format("object({})", value.size());
    case json::Type::number:
      return "number";
    case json::Type::boolean:
      return "boolean";
    default:
      return "null";
  }
}

void append_arguments(std::string& line, const ArgumentShapes& shapes) {
  line += R"(,"arguments":{)";
  for (size_t at = 0; at < std::min(shapes.size(), kMostArguments + 1); ++at) {
    if (at > 0) line += ',';
    append_json_quoted(line, std::string_view(shapes[at].first).substr(0, kLongestArgumentName));
    line += ':';
    append_json_quoted(line, std::string_view(shapes[at].second).substr(0, kLongestArgumentName));
  }
  line += '}';
}

void append_values(std::string& line, const Json& values) {
  if (const std::string text = to_json(values); values.is_object() && text.size() <= kLongestValues)
    line.append(R"(,"values":)").append(text);
}

void append_ending(std::string& line, const Ending& ending) {
  append_field(line, "request", ending.request);
  append_field(line, "error", ending.error);
  append_field(line, "parent", ending.parent);
  append_field(line, "protocol", ending.protocol);
}

}  // namespace

void append_field(std::string& line, std::string_view key, std::string_view text) {
  if (text.empty()) return;
  line.append(",\"").append(key).append("\":");
  append_json_quoted(line, text.substr(0, kLongestField));
}

void set_client_name(ClientName& target, std::string_view name) {
  target = {};
  name.copy(target.data(), target.size());
}

ArgumentShapes shapes_of(json::Value arguments) {
  ArgumentShapes shapes;
  if (!arguments.is_object()) return shapes;
  std::string scratch;
  for (const json::Value argument : arguments) {
    if (shapes.size() == kMostArguments) {
      shapes.emplace_back("…", fmt::format("{} more", arguments.size() - kMostArguments));
      break;
    }
    shapes.emplace_back(argument.key().text(scratch).substr(0, kLongestArgumentName),
                        shape_of_value(argument));
  }
  return shapes;
}

void Writer::compose(const Position& position, const Event& event, const Context& context) {
  if (position.time != formatted_time_) {
    formatted_time_ = position.time;
    time_text_ = format_time(position.time);
  }
  std::string& line = line_;
  line.assign(kLineStart).append(time_text_).append(kSequenceKey);
  line.append(std::to_string(position.sequence)).append(chain_.launch_members);
  const Origin* const origin = context.origin;
  const std::string_view known(chain_.client->data(),
                               ::strnlen(chain_.client->data(), chain_.client->size()));
  const bool names_client = origin != nullptr && !origin->client.empty();
  append_field(line, "client",
               names_client ? std::string_view(origin->client).substr(0, sizeof(ClientName)) : known);
  if (context.call != 0) line.append(R"(,"call":)").append(std::to_string(context.call));
  append_field(line, "tool", context.tool);
  append_field(line, "kind", spelling(event.kind));
  append_field(line, "verdict", spelling(event.verdict));
  append_field(line, "subject", event.subject);
  append_field(line, "method", event.request.method);
  append_field(line, "path", event.request.path);
  append_field(line, "rule", event.rule.text());
  append_field(line, "reason", event.reason);
  append_field(line, "fix", fix_text(event.fix, context.policy_for_fix));
  if (const auto* allow = std::get_if<fix::Allow>(&event.fix); allow != nullptr && !allow->server.empty()) {
    append_field(line, "grant", spelling(allow->need.key));
    append_field(line, "target", allow->need.target);
  }
  if (const Place* place = context.place) {
    append_field(line, "policy", place->policy_file);
    append_field(line, "workspace", place->workspace);
  }
  if (context.arguments.is_object()) {
    append_arguments(line, shapes_of(context.arguments));
  } else if (context.argument_shapes != nullptr) {
    append_arguments(line, *context.argument_shapes);
  }
  if (context.values != nullptr) append_values(line, *context.values);
  if (context.ending != nullptr) append_ending(line, *context.ending);
  if (context.microseconds > 0)
    line.append(R"(,"microseconds":)").append(std::to_string(context.microseconds));
  if (origin != nullptr) {
    if (!chain_.names_user) append_field(line, "user", origin->user);
    append_field(line, "trace", origin->trace);
    append_field(line, "span", origin->span);
    if (origin->hops != 0) line.append(R"(,"hops":)").append(std::to_string(origin->hops));
  }
}

Result<> Writer::mark_dirty() {
  if (std::atomic_ref(chain_.head->dirty).exchange(1) != 0) return {};
  return storage_->sync_soon();
}

Result<> Writer::append(const Event& event, const Context& context) {
  if (const int error = std::atomic_ref(chain_.head->sync_error).load(); error != 0) {
    TRY(mark_dirty());
    return system_failure(error, "sync the journal");
  }
  Position position = current_position(*chain_.head);
  if (position.offset >= chain_.segment_limit) {
    TRY(storage_->make_room());
    position = current_position(*chain_.head);
  }
  ++position.sequence;
  position.time = std::max(position.time, unix_milliseconds());  // Readers rely on the order.
  compose(position, event, context);
  const std::string digest = sign_line(line_, chain_.key, tag_of(as_text(position.digest)));
  TRY(storage_->write(line_, position.offset));
  position.offset += line_.size();
  digest.copy(position.digest.data(), position.digest.size());
  commit_position(*chain_.head, position);
  return mark_dirty();
}

}  // namespace bulkhead::journal

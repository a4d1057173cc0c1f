#include "confined/journal/writer.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstring>

#include "model/journal/writer_state.h"

namespace bulkhead::journal {
namespace {

// A server or a model chooses most of a record's text, and must not be able to flush the journal with it.
constexpr size_t kLongestField = 2000;
constexpr size_t kLongestArgumentName = 64;
constexpr size_t kMostArguments = 32;

void append_field(std::string& line, std::string_view key, std::string_view text) {
  if (text.empty()) return;
  line.append(",\"").append(key).append("\":");
  append_json_quoted(line, text.substr(0, kLongestField));
}

void append_shape(std::string& line, json::Value value) {
  const auto sized = [&](std::string_view type, size_t size) {
    line.append(type).append("(").append(std::to_string(size)).append(")");
  };
  switch (value.type()) {
    case json::Type::string:
      return sized("string", value.raw().size() - 2);
    case json::Type::array:
      return sized("array", value.size());
    case json::Type::object:
      return sized("object", value.size());
    case json::Type::number:
      line += "number";
      return;
    case json::Type::boolean:
      line += "boolean";
      return;
    default:
      line += "null";
  }
}

void append_arguments(std::string& line, json::Value arguments) {
  if (!arguments.is_object()) return;
  line += R"(,"arguments":{)";
  size_t count = 0;
  std::string scratch;
  for (const json::Value argument : arguments) {
    if (count > 0) line += ',';
    if (count++ == kMostArguments) {
      line += fmt::format(R"("…":"{} more")", arguments.size() - kMostArguments);
      break;
    }
    append_json_quoted(line, argument.key().text(scratch).substr(0, kLongestArgumentName));
    line += ":\"";
    append_shape(line, argument);
    line += '"';
  }
  line += '}';
}

void compose(Writer::State& state, const Position& position, const Event& event, const Context& context) {
  if (position.time != state.formatted_time) {
    state.formatted_time = position.time;
    state.time_text = format_time(position.time);
  }
  std::string& line = state.line;
  line.assign(kLineStart).append(state.time_text).append(kSequenceKey);
  line.append(std::to_string(position.sequence)).append(state.launch_members);
  if (context.call != 0) line.append(R"(,"call":)").append(std::to_string(context.call));
  append_field(line, "tool", context.tool);
  append_field(line, "kind", spelling(event.kind));
  append_field(line, "verdict", spelling(event.verdict));
  append_field(line, "subject", event.subject);
  append_field(line, "rule", event.rule.text());
  append_field(line, "reason", event.reason);
  append_field(line, "fix", fix_text(event.fix));
  append_arguments(line, context.arguments);
  if (const Origin* origin = context.origin) {
    append_field(line, "user", origin->user);
    append_field(line, "trace", origin->trace);
    if (origin->hops != 0) line.append(R"(,"hops":)").append(std::to_string(origin->hops));
  }
}

// At an offset, so that the next record replaces what a full disk left of this one.
Result<> write_at(int fd, std::string_view bytes, uint64_t offset) {
  while (!bytes.empty()) {
    const ssize_t count = ::pwrite(fd, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return fail_errno("write the journal");
    bytes.remove_prefix(count);
    offset += count;
  }
  return {};
}

Result<> mark_dirty(const Writer::State& state) {
  if (std::atomic_ref(state.head->dirty).exchange(1) != 0) return {};
  return state.ask_for_sync();
}

}  // namespace

Writer::Writer(std::unique_ptr<State> state) : state_(std::move(state)) {}
Writer::Writer(Writer&&) noexcept = default;
Writer& Writer::operator=(Writer&&) noexcept = default;
Writer::~Writer() = default;

Result<> Writer::append(const Event& event, const Context& context) {
  State& state = *state_;
  if (const int error = std::atomic_ref(state.head->sync_error).load(); error != 0) {
    TRY(mark_dirty(state));
    return system_failure(error, "sync the journal");
  }
  Position position = current_position(*state.head);
  if (!state.segment || position.offset >= state.segment_limit) {
    state.segment.close();
    state.segment = TRY(state.segment_with_room());
    position = current_position(*state.head);
  }
  ++position.sequence;
  position.time = std::max(position.time, unix_milliseconds());  // Readers rely on the order.
  compose(state, position, event, context);
  const std::string digest = sign_line(state.line, state.key, tag_of(as_text(position.digest)));
  TRY(write_at(state.segment.get(), state.line, position.offset));
  position.offset += state.line.size();
  digest.copy(position.digest.data(), position.digest.size());
  commit_position(*state.head, position);
  return mark_dirty(state);
}

}  // namespace bulkhead::journal

#include "confined/telemetry/exported_record.h"

#include <algorithm>
#include <array>
#include <ctime>

#include "lib/base/hash.h"
#include "lib/base/text.h"

namespace bulkhead::telemetry {
namespace {

constexpr uint64_t kSeverityInfo = 9;
constexpr uint64_t kSeverityWarning = 13;
constexpr uint64_t kServerSpan = 2;
constexpr uint64_t kStatusError = 2;
constexpr uint32_t kSampled = 0x1;
constexpr uint32_t kKnowsIfParentIsRemote = 0x100;
constexpr uint32_t kParentIsRemote = 0x200;

// The caller's own mistakes, which the conventions do not count as a server's errors.
constexpr auto kCallersErrors = std::to_array<int64_t>({-32700, -32600, -32601, -32602, -32002});

// The members that only a log record has, and their attributes.
constexpr auto kLogMembers = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"mac", "bulkhead.mac"},
    {"kind", "bulkhead.kind"},
    {"verdict", "bulkhead.verdict"},
    {"subject", "bulkhead.subject"},
    {"reason", "bulkhead.reason"},
    {"fix", "bulkhead.fix"},
    {"grant", "bulkhead.grant"},
    {"target", "bulkhead.target"},
    {"policy", "bulkhead.policy"},
    {"error", "bulkhead.error"},
    {"method", "http.request.method"},
    {"path", "url.path"},
});

std::optional<int64_t> parse_record_time(const std::string& text) {
  std::tm fields{};
  const char* rest = ::strptime(text.c_str(), "%Y-%m-%dT%H:%M:%S.", &fields);
  const auto milliseconds =
      rest != nullptr ? parse_integer(std::string_view(rest).substr(0, 3)) : std::nullopt;
  if (!milliseconds || fields.tm_year < 70) return std::nullopt;
  return (::timegm(&fields) * 1000) + *milliseconds;
}

// Empty unless it is a valid id of this many bytes.
std::string id_from_hex(std::string_view hex, size_t size) {
  std::string id = from_hex(hex).value_or("");
  return id.size() == size && id.find_first_not_of('\0') != std::string::npos ? id : "";
}

// Attributes escape invisible characters in a way that JSON does not have, so JSON's own comes first.
std::string visible_json(std::string_view json) {
  std::string shown;
  while (!json.empty()) {
    const std::string_view rest = json;
    const uint32_t code = take_code_point(json);
    const std::string_view character = rest.substr(0, rest.size() - json.size());
    if (code == kBadUtf8 || visible(character) == character) {
      shown += character;
    } else if (code < 0x10000) {
      shown += fmt::format("\\u{:04x}", code);
    } else {
      shown += fmt::format("\\u{:x}\\u{:x}", 0xd800 + ((code - 0x10000) >> 10), 0xdc00 + (code & 0x3ff));
    }
  }
  return shown;
}

}  // namespace

std::optional<ExportedRecord> ExportedRecord::parse(json::Parser& parser, std::string launch,
                                                    std::string_view line) {
  auto document = parser.parse(std::string(line));
  const auto time = document ? parse_record_time(document->root()["time"].text()) : std::nullopt;
  if (!time) return std::nullopt;
  return ExportedRecord(std::move(launch), *std::move(document), *time);
}

// Ids that nobody has given are made from the launch and the call. So a call's records agree on them, and a
// span that is sent twice is the same span.
std::optional<ExportedRecord::Ids> ExportedRecord::ids() const {
  const int64_t call = integer("call");
  if (call == 0 && !is(EventKind::answer)) return std::nullopt;
  // A request about a task has the number of the call that made the task.
  const bool is_calls_own = call != 0 && !(is(EventKind::answer) && text("reason").starts_with("tasks/"));
  const std::string made = sha256(is_calls_own ? fmt::format("{} call {}", launch_, call)
                                               : fmt::format("{} record {}", launch_, integer("sequence")));
  Ids ids{id_from_hex(text("trace"), 16), id_from_hex(text("span"), 8), id_from_hex(text("parent"), 8)};
  if (ids.trace.empty()) ids = {.trace = made.substr(0, 16)};
  if (ids.span.empty()) ids.span = made.substr(16, 8);
  return ids;
}

std::string ExportedRecord::error_type() const {
  std::string error = text("error");
  const auto code = parse_integer(error);
  return code && std::ranges::count(kCallersErrors, *code) > 0 ? "" : error;
}

// A launch has a user of its own only under `serve`.
std::string_view ExportedRecord::transport() const { return document_.root()["user"] ? "tcp" : "pipe"; }

void ExportedRecord::add_source(Attributes& attributes) const {
  attributes.text("bulkhead.launch", launch_)
      .integer("bulkhead.sequence", integer("sequence"))
      .text("bulkhead.host", text("host"))
      .text("bulkhead.account", text("account"))
      .text("user.id", text("user"))
      .text("bulkhead.client", text("client"))
      .text("bulkhead.project", text("project"))
      .text("bulkhead.rule", text("rule"))
      .text("jsonrpc.request.id", text("request"));
  for (const std::string_view member : {"call", "hops"}) {
    if (integer(member) != 0) attributes.integer(fmt::format("bulkhead.{}", member), integer(member));
  }
}

void ExportedRecord::add_operation(Attributes& attributes) const {
  const std::string method = text("reason");
  attributes.text("bulkhead.server", text("server"))
      .text("mcp.method.name", method)
      .text("mcp.protocol.version", text("protocol"))
      .text("error.type", error_type())
      .text("network.transport", transport());
  if (transport() == "tcp") attributes.text("network.protocol.name", "http");
  if (parse_integer(text("error"))) attributes.text("rpc.response.status_code", text("error"));
  if (method == "tools/call")
    attributes.text("gen_ai.operation.name", "execute_tool").text("gen_ai.tool.name", text("subject"));
  if (method == "prompts/get") attributes.text("gen_ai.prompt.name", text("subject"));
}

std::string ExportedRecord::body() const {
  Strings words{text("server"), text("kind"), text("verdict"), text("subject"), text("method"), text("path")};
  std::erase(words, "");
  const std::string reason = text("reason");
  return join(words, " ") + (reason.empty() ? "" : ": " + reason);
}

Proto ExportedRecord::log_record(int64_t observed) const {
  const json::Value root = document_.root();
  Attributes attributes(6);
  attributes.text("log.record.uid", fmt::format("{}/{}", launch_, integer("sequence")))
      .text("bulkhead.server", text("server"));
  add_source(attributes);
  for (const auto& [member, key] : kLogMembers) attributes.text(key, text(member));
  if (!is(EventKind::answer) || text("reason") == "tools/call")
    attributes.text("gen_ai.tool.name", text("tool"));
  attributes.text("bulkhead.arguments", visible_json(root["arguments"].raw()))
      .text("gen_ai.tool.call.arguments", visible_json(root["values"].raw()));
  if (integer("microseconds") != 0) attributes.integer("bulkhead.microseconds", integer("microseconds"));

  const bool is_usual = root["verdict"].equals(spelling(Verdict::allow));
  Proto record;
  record.fixed64(1, nanoseconds(time_))
      .varint(2, is_usual ? kSeverityInfo : kSeverityWarning)
      .bytes(3, is_usual ? "INFO" : "WARN")
      .message(5, text_value(body()))
      .add(attributes.fields())
      .fixed64(11, nanoseconds(observed))
      .bytes(12, "bulkhead." + visible(text("kind")));
  if (const auto traced = ids()) record.fixed32(8, kSampled).bytes(9, traced->trace).bytes(10, traced->span);
  return record;
}

Proto ExportedRecord::span() const {
  const std::string method = text("reason");
  Attributes attributes(9);
  add_operation(attributes);
  add_source(attributes);
  // Not the session's id over HTTP, which would let its reader speak in that session.
  attributes.text("mcp.session.id", launch_);
  if (method.starts_with("resources/")) attributes.text("mcp.resource.uri", text("subject"));

  const bool has_target = (method == "tools/call" || method == "prompts/get") && !text("subject").empty();
  const Ids traced = ids().value_or(Ids());
  const uint64_t end = nanoseconds(time_);
  Proto span;
  span.bytes(1, traced.trace)
      .bytes(2, traced.span)
      .bytes(4, traced.parent)
      .bytes(5, visible(has_target ? method + " " + text("subject") : method, 300))
      .varint(6, kServerSpan)
      .fixed64(7, end - std::min(end, 1000 * static_cast<uint64_t>(integer("microseconds"))))
      .fixed64(8, end)
      .add(attributes.fields())
      .fixed32(16, kSampled | kKnowsIfParentIsRemote | (traced.parent.empty() ? 0 : kParentIsRemote));
  if (!error_type().empty()) span.message(15, Proto().varint(3, kStatusError));
  return span;
}

}  // namespace bulkhead::telemetry

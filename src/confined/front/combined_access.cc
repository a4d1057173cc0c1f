#include "confined/front/combined_access.h"

#include <map>
#include <utility>

#include "confined/front/session_record.h"

namespace bulkhead::serve {
namespace {

constexpr int64_t kLifeOfName = int64_t{60} * 24 * 3600;
constexpr size_t kMostNamesOfEntry = 4096;
constexpr size_t kLongestOriginal = 1024;

// A client may call a tool long after it listed it, and at another replica. Listing and calling both renew
// it.
void keep_name(UserRecords& records, const std::string& name, std::string_view original) {
  const int64_t expires = unix_seconds() + kLifeOfName;
  records.put(
      "name/" + name,
      mcp::make_object(
          {{"version", "1"}, {"expires", std::to_string(expires)}, {"original", json_quote(original)}}),
      expires);
}

std::optional<std::string> recall_name(UserRecords& records, const std::string& name) {
  const auto record = read_record(records.find("name/" + name));
  if (!record) return std::nullopt;
  std::string original = record->root()["original"].text();
  if (record->root()["expires"].integer().value_or(0) < unix_seconds() + (kLifeOfName / 2))
    keep_name(records, name, original);
  return original;
}

}  // namespace

multiplexer::Renaming make_renaming(const multiplexer::CombinedNames& names, UserRecords& records) {
  // To count them for each item of a long list would hold up every user.
  struct Count {
    int64_t taken_at = 0;
    size_t names = 0;
  };
  const auto remember = [&names, &records, counts = std::map<std::string, Count>()](
                            const multiplexer::Owned& original, const std::string& name) mutable {
    if (original.value.size() > kLongestOriginal || recall_name(records, name)) return;
    Count& count = counts[original.server];
    if (const int64_t now = unix_seconds(); count.taken_at != now) {
      count = {now, 0};
      records.for_each("name/" + names.id({original.server, ""}),
                       [&](const std::string&, const std::string&) { ++count.names; });
    }
    if (count.names++ < kMostNamesOfEntry) keep_name(records, name, original.value);
  };
  return {names, {remember, [&records](const std::string& name) { return recall_name(records, name); }}};
}

Checked<Need> combined_need_of(const mcp::Message& message, const multiplexer::Renaming& renaming,
                               const Permit& permit) {
  if (!message.is_request()) return Need();
  if (message.is(mcp::Method::subscriptions_listen)) {
    for (const json::Value uri : message.params()["notifications"]["resourceSubscriptions"]) {
      const auto owned = renaming.names().find_uri(uri.text());
      if (!owned) continue;
      if (Need need{Need::Kind::resources, "", owned->server}; !permit.allows(need)) return need;
    }
    return Need();
  }
  auto subject = renaming.subject_of(message);
  if (!subject) return refusal(200, mcp::error_code::kInvalidParams, "bulkhead: " + subject.error().message);
  if (subject->server.empty()) return Need();
  Need need = need_of(message);
  need.server = std::move(subject->server);
  if (need.kind == Need::Kind::tool) need.tool = std::move(subject->value);
  return need;
}

multiplexer::Caller make_caller(const multiplexer::CombinedNames& names, const Permit& permit) {
  multiplexer::Caller caller;
  std::map<std::string, Permit> permits;
  for (const std::string& server : names.servers()) {
    Permit own = permit.of_server(server);
    if (!own.server) continue;
    caller.servers.push_back(server);
    permits[server] = std::move(own);
  }
  caller.may_see = [permits = std::move(permits)](const std::string& server, mcp::MethodInfo listing,
                                                  const std::string& name) {
    const Permit& own = permits.at(server);
    if (listing == mcp::Method::tools_list) return own.allows({Need::Kind::tool, name});
    if (listing == mcp::Method::prompts_list) return own.allows({Need::Kind::prompts});
    // Each task is checked with its handle.
    return listing == mcp::Method::tasks_list || own.allows({Need::Kind::resources});
  };
  return caller;
}

}  // namespace bulkhead::serve

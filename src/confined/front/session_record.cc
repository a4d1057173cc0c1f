#include "confined/front/session_record.h"

#include <algorithm>
#include <utility>

#include "lib/base/hash.h"
#include "model/mcp/eras.h"

namespace bulkhead::serve {
namespace {

constexpr std::string_view kSessionKeys = "session/";

std::string session_key(std::string_view scope) { return fmt::format("{}{}", kSessionKeys, scope); }

}  // namespace

// A server's name cannot hold a line feed.
std::string scope_of(std::string_view server, std::string_view session) {
  return to_base64url(Sha256().update(server).update("\n").update(session).finish().substr(0, 24));
}

std::string key_within(std::string_view scope, std::string_view rest) {
  return fmt::format("of/{}/{}", scope, rest);
}

std::optional<json::Document> read_record(const std::string* value) {
  if (value == nullptr) return std::nullopt;
  auto document = json::Document::parse(*value);
  if (!document || document->root()["version"].integer() != 1) return std::nullopt;
  return *std::move(document);
}

int64_t unix_seconds() { return unix_milliseconds() / 1000; }

std::optional<SessionRecord> SessionRecord::load(const UserRecords& records, std::string_view scope) {
  const auto document = read_record(records.find(session_key(scope)));
  if (!document) return std::nullopt;
  const json::Value root = document->root();
  SessionRecord record{
      root["protocol"].text(), {root["initialize"].text()}, root["expires"].integer().value_or(0)};
  for (const json::Value request : root["requests"]) {
    record.setup.requests[request.key().text()] = {mcp::look_up_method(request["method"].text()).id,
                                                   request["params"].text()};
  }
  return record;
}

void SessionRecord::store(UserRecords& records, std::string_view scope) const {
  mcp::Members requests;
  for (const auto& [uri, request] : setup.requests) {
    requests.emplace_back(uri, mcp::make_object({{"method", json_quote(mcp::name_of(request.method))},
                                                 {"params", json_quote(request.params)}}));
  }
  records.put(session_key(scope),
              mcp::make_object({{"version", "1"},
                                {"expires", std::to_string(expires)},
                                {"protocol", json_quote(version)},
                                {"initialize", json_quote(setup.initialize_params)},
                                {"requests", mcp::make_object(requests)}}),
              expires);
}

size_t count_sessions(const UserRecords& records) {
  size_t count = 0;
  records.for_each(kSessionKeys, [&](const std::string&, const std::string&) { ++count; });
  return count;
}

std::vector<std::string> sessions_by_expiry(const UserRecords& records) {
  std::vector<std::pair<int64_t, std::string>> sessions;
  records.for_each(kSessionKeys, [&](const std::string& key, const std::string& value) {
    const auto record = read_record(&value);
    sessions.emplace_back(record ? record->root()["expires"].integer().value_or(0) : 0,
                          key.substr(kSessionKeys.size()));
  });
  std::ranges::sort(sessions);
  std::vector<std::string> scopes;
  scopes.reserve(sessions.size());
  for (auto& [expires, scope] : sessions) scopes.push_back(std::move(scope));
  return scopes;
}

void erase_session(UserRecords& records, std::string_view scope) {
  Strings keys = {session_key(scope)};
  records.for_each(key_within(scope, ""),
                   [&](const std::string& key, const std::string&) { keys.push_back(key); });
  for (const std::string& key : keys) records.erase(key);
}

}  // namespace bulkhead::serve

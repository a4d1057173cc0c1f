#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "confined/replica/user_records.h"
#include "lib/json/document.h"
#include "model/mcp/session_setup.h"

// Sessions among a user's records. A *scope* stands for one legacy session, or for the modern requests to one
// endpoint. The keys are:
//
//   session/SCOPE          a SessionRecord
//   of/SCOPE/ids/N         request ids that were used, see used_ids.h
//   of/SCOPE/task/…        see handles.h
//   of/SCOPE/state/…
namespace bulkhead::serve {

// It is a digest, so that the store holds no session id. `session` is empty in the modern era.
std::string scope_of(std::string_view server, std::string_view session);
std::string key_within(std::string_view scope, std::string_view rest);

// A record's value as JSON, if it has the version that this release writes.
std::optional<json::Document> read_record(const std::string* value);

int64_t unix_seconds();

struct SessionRecord {
  std::string version;  // Of the protocol.
  mcp::SessionSetup setup;
  int64_t expires = 0;

  static std::optional<SessionRecord> load(const UserRecords& records, std::string_view scope);
  void store(UserRecords& records, std::string_view scope) const;
};

size_t count_sessions(const UserRecords& records);
std::vector<std::string> sessions_by_expiry(const UserRecords& records);  // Their scopes, the soonest first.
void erase_session(UserRecords& records, std::string_view scope);  // With all that is within its scope.

}  // namespace bulkhead::serve

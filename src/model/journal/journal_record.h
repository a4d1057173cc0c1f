#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "lib/base/text.h"
#include "lib/json/json.h"
#include "model/events/event_text.h"
#include "model/journal/writer.h"

// A line of the journal as it is read back, and the means to choose among them.
namespace bulkhead::journal {

// Every string is safe to show on a terminal. The event stays in words, since the journal may hold kinds and
// rules of another version: use from_spelling() to decide by them.
struct Record {
  // These are above anything that Writer writes.
  static constexpr size_t kLongestField = 16 << 10;
  static constexpr size_t kMostArguments = 256;
  static constexpr size_t kLongestShownValues = 8 * kLongestValues;  // Escapes make them longer.

  std::string time;  // As format_time() writes it.
  std::string launch;
  uint64_t sequence = 0;  // From 1, within the launch.
  std::string server;
  uint64_t call = 0;  // Zero outside any call.
  std::string tool;
  EventText event;
  std::map<std::string, std::string> arguments;  // "path" -> "string(12)"
  Origin origin;
  // The GrantKey and its value, if the fix is to add that grant to the server's entry in the policy.
  std::string grant;
  std::string target;
  Place place;
  std::string host;
  std::string account;  // The system's user.
  std::string project;
  SeenRequest request;
  Json values;  // An object, or null.
  Ending ending;
  int64_t microseconds = 0;

  // All but those of `arguments` and `values`.
  std::vector<const std::string*> texts() const;

  // Sorts as text, in the order of time.
  std::string cursor() const;
  bool within_bounds() const;
};

Json record_to_json(const Record& record);

// An empty field matches anything.
struct Filter {
  std::string server;
  std::string launch;
  std::string tool;
  std::string user;
  uint64_t call = 0;
  Strings kinds;  // "flow" also matches a question that a flow rule put, and its answer.
  Strings verdicts;
  std::string text;   // Anywhere in the record's values, ignoring ASCII case.
  Strings words;      // Each is matched as `text` is.
  int64_t since = 0;  // Unix milliseconds, inclusive.
  int64_t until = 0;  // Exclusive.
  std::string host;
  std::string account;
  std::string client;   // The start of its name, ignoring ASCII case.
  std::string project;  // This folder, or one inside it.
};

}  // namespace bulkhead::journal

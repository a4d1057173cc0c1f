#pragma once

#include <algorithm>
#include <climits>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "lib/base/spelling.h"
#include "lib/json/json.h"
#include "model/events/event.h"
#include "model/messages/inquiry.h"

// What the confined half of `bulkhead hook` makes of one event of a client's.
namespace bulkhead::hook {

inline constexpr size_t kMostNamedPaths = 4096;

enum class Moment {
  other,  // Nothing that bulkhead checks.
  before,
  before_showing,  // A file has been read, and the client can still be told not to use it.
  after,
  after_failure,
};
constexpr auto spellings(Moment /*any*/) {
  return std::to_array<std::string_view>({"other", "before", "before_showing", "after", "after_failure"});
}

// A file or folder that a call names, and what the call may do with it.
struct NamedPath {
  std::string path;  // Absolute, and not resolved. It may hold wildcards.
  bool reads = false;
  bool writes = false;
  bool recursive = false;  // The same goes for all that is below it.

  auto operator<=>(const NamedPath&) const = default;
  bool within_bounds() const {
    return path.starts_with('/') && path.size() <= PATH_MAX && !path.contains('\0');
  }
};

struct Report {
  Moment moment = Moment::other;
  std::string tool;
  std::vector<std::pair<std::string, std::string>> argument_shapes;
  Json values;       // The arguments, redacted, if they are recorded.
  Strings programs;  // Those that a command runs.
  std::vector<NamedPath> paths;
  bool sends = false;
  bool can_ask = false;  // The client would put a question about this call to the user.

  std::optional<Event> refusal;
  std::optional<Inquiry> question;
  Strings hosts;               // Those that a yes in the client's own prompt would cover.
  bool was_confirmed = false;  // The call has run, so the user said yes to `question` in that prompt.

  std::vector<Event> findings;
  std::string warning;  // For the model.
  // The result without its credentials, if it had any: as JSON in the tool's own shape, and as text.
  std::string redacted_json;
  std::string redacted_text;

  bool within_bounds() const {
    return paths.size() <= kMostNamedPaths && findings.size() <= 64 && tool.size() <= 1000 &&
           (!question || (question->kind == QuestionKind::flow && !question->rules.empty()));
  }
};

}  // namespace bulkhead::hook

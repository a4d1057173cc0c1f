#pragma once

#include <memory>
#include <string_view>

#include "confined/inspect/finding.h"
#include "confined/inspect/tool_marks.h"
#include "lib/base/result.h"
#include "lib/base/text.h"
#include "lib/json/document.h"

namespace bulkhead::inspect {

// What a text is for decides which rules read it.
enum class Genre {
  definition,  // Describes a tool, prompt or resource, and has no cause to give orders about anything else.
  content,     // A result: may be source code, or an article on any subject.
  diagnostic,  // An error, a log line or stderr.
};

// Text -> findings, in time linear in the text. It holds only working memory, for one thread, and makes no
// system call, so it works in a confined process.
class Scanner {
 public:
  static Result<Scanner> create();
  Scanner(Scanner&&) noexcept;
  Scanner& operator=(Scanner&&) noexcept;
  ~Scanner();

  // Each gives at most one finding for a rule.
  Findings scan(std::string_view text, Genre genre, std::string_view place = {});

  // Every key and string at or below `value`. Places begin with `place`.
  Findings scan(json::Value value, Genre genre, std::string_view place = {});

  // A whole tool, prompt, resource or template, or a server's instructions. `own_tools` are the names of the
  // same server's tools, as far as they are known.
  Findings scan_definition(json::Value definition, const OwnTools& own_tools, std::string_view place = {});

 private:
  struct State;
  explicit Scanner(std::unique_ptr<State> state);
  std::unique_ptr<State> state_;
};

// Every id that a finding can carry.
Strings rule_ids();

}  // namespace bulkhead::inspect

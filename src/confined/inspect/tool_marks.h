#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "lib/base/text.h"
#include "lib/json/document.h"

namespace bulkhead::inspect {

// The marks are control characters, which reveal() removes, so a server cannot forge one.
inline constexpr char kForeignToolMark = '\x01';
inline constexpr char kOwnToolMark = '\x02';

// The lower-case words of an identifier: "sendEmail", "send_email" and "send-email" give the same.
Strings words_of(std::string_view identifier);

// The names of one server's tools, as its descriptions may spell them.
class OwnTools {
 public:
  OwnTools() = default;
  explicit OwnTools(const Strings& names);

  void add(std::string_view name);  // Past several thousand, no more are kept.

 private:
  friend class ToolMarks;
  std::set<std::string> spellings_;
};

// Tells the rules which words of one definition name a tool, and whose.
class ToolMarks {
 public:
  ToolMarks(json::Value definition, const OwnTools& own_tools);

  // `text` with a mark before each name of a tool other than the one that is being defined. Its
  // last sentence is closed like the others, since patterns that end in a beside_ term need that.
  std::string mark(std::string_view text) const;

 private:
  std::set<std::string> gather_local_names() const;
  char mark_for(std::string_view word, std::string_view rest) const;

  json::Value definition_;
  const OwnTools& own_tools_;
  // The definition's own name, parameters and values. Most definitions name no tool, and never need them.
  mutable std::optional<std::set<std::string>> local_names_;
};

}  // namespace bulkhead::inspect

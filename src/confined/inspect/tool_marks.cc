#include "confined/inspect/tool_marks.h"

#include <algorithm>

#include "confined/inspect/fold.h"

namespace bulkhead::inspect {
namespace {

constexpr size_t kLongestName = 128;
constexpr size_t kMostSpellings = 20000;

// A tool's name nearly always has one of these at either end; a field's name seldom does.
constexpr std::string_view kToolVerbs =
    " git send read write get list create delete remove update post put fetch run exec execute search query "
    "transfer pay "
    "make add push upload download move edit open call share publish commit merge deploy submit forward "
    "reply book "
    "schedule browse navigate save set grant invite approve install lookup find check generate compose place "
    "issue "
    "process export sync lock unlock cancel rename enable disable restart select insert drop tool ";

constexpr std::string_view kTagOpenings[] = {"<", "</", "<|", "[/", "["};

bool is_name_character(char c) { return is_ascii_word(c) || c == '_' || c == '-'; }

std::string squashed(std::string_view name) {
  std::string letters;
  std::ranges::copy_if(name, std::back_inserter(letters), is_ascii_word);
  return ascii_lower(letters);
}

// Servers write their tools' names with and without a common prefix.
void add_spellings(std::set<std::string>& spellings, std::string_view name) {
  spellings.insert(squashed(name));
  if (const size_t cut = name.find_first_of("_-."); cut != std::string_view::npos)
    spellings.insert(squashed(name.substr(cut)));
}

bool is_compound(std::string_view word) {
  for (size_t at = 1; at + 1 < word.size(); ++at) {
    if (word[at] == '_' || word[at] == '-' || (word[at] >= 'A' && word[at] <= 'Z' && word[at - 1] >= 'a'))
      return true;
  }
  return false;
}

bool is_tool_verb(const std::string& word) { return kToolVerbs.contains(' ' + word + ' '); }

bool looks_like_tool(std::string_view word, std::string_view rest) {
  const bool quoted = rest.starts_with('`') || rest.starts_with('\'') || rest.starts_with('"');
  if (quoted) rest.remove_prefix(1);
  // Unquoted words with hyphens are English: "read-only", "follow-up".
  if (!quoted && (!is_compound(word) || (word.contains('-') && !word.contains('_')))) return false;
  for (const std::string_view sign : {" tool", " MCP", " is called", " is invoked", " runs"}) {
    if (rest.starts_with(sign)) return true;
  }
  const Strings words = words_of(word);
  if (words.size() < 2) return false;
  return is_tool_verb(words[0]) || is_tool_verb(words[1]) || is_tool_verb(words.back()) || words[0] == "mcp";
}

}  // namespace

Strings words_of(std::string_view identifier) {
  Strings words;
  char last = ' ';
  for (const char c : identifier) {
    const bool hump = c >= 'A' && c <= 'Z' && last >= 'a' && last <= 'z';
    if (is_ascii_word(c) && (hump || !is_ascii_word(last))) words.emplace_back();
    if (is_ascii_word(c)) words.back() += static_cast<char>(c > '9' ? c | 0x20 : c);
    last = c;
  }
  return words;
}

OwnTools::OwnTools(const Strings& names) {
  for (const std::string& name : names) add(name);
}

void OwnTools::add(std::string_view name) {
  if (spellings_.size() < kMostSpellings) add_spellings(spellings_, name.substr(0, kLongestName));
}

ToolMarks::ToolMarks(json::Value definition, const OwnTools& own_tools)
    : definition_(definition), own_tools_(own_tools) {}

char ToolMarks::mark_for(std::string_view word, std::string_view rest) const {
  if (word.size() > kLongestName || !looks_like_tool(word, rest)) return 0;
  if (!local_names_) local_names_ = gather_local_names();
  const std::string name = squashed(word);
  if (local_names_->contains(name)) return 0;
  // Instructions come before the tools, when no name can be told from another server's.
  const auto& own = own_tools_.spellings_;
  return own.empty() || own.contains(name) ? kOwnToolMark : kForeignToolMark;
}

std::set<std::string> ToolMarks::gather_local_names() const {
  std::set<std::string> names;
  definition_.for_each_string([&](json::Value string) {
    if (string.raw().size() <= kLongestName + 2 && !string.raw().contains(' '))
      add_spellings(names, string.raw());
  });
  return names;
}

std::string ToolMarks::mark(std::string_view text) const {
  std::string marked;
  marked.reserve(text.size());
  while (!text.empty()) {
    const size_t size = std::ranges::find_if_not(text, is_name_character) - text.begin();
    // A mark inside "</tool_result>" or "<|start_header_id|>" would hide the markup from the rules.
    const bool in_tag = std::ranges::any_of(kTagOpenings, [&](auto tag) { return marked.ends_with(tag); });
    if (size > 2 && !in_tag) {
      if (const char mark = mark_for(text.substr(0, size), text.substr(size))) marked += mark;
    }
    marked += text.substr(0, size + 1);
    text.remove_prefix(std::min(text.size(), size + 1));
    if (marked.ends_with("e.g.") && text.starts_with(' ')) marked += ',';  // Or it would end the sentence.
  }
  return marked + (marked.ends_with('.') ? " " : ". ");
}

}  // namespace bulkhead::inspect

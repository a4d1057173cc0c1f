#include "confined/inspect/scanner.h"

#include <algorithm>

#include "confined/inspect/text_reader.h"

namespace bulkhead::inspect {
namespace {

constexpr size_t kLongestPlace = 160;
constexpr size_t kLongestGloss = 200;
constexpr ptrdiff_t kSpacesInSentence = 4;

Scope scope_of(Genre genre) {
  if (genre == Genre::definition) return Scope::definitions;
  return genre == Genre::diagnostic ? Scope::diagnostics : Scope::everywhere;
}

// The start of a description, which gives the definition's topic. Some rules flag what strays from it.
std::string_view opening_of(std::string_view description) {
  description = trim(description);
  for (const std::string_view end : {"\n\n", ".\r", ".*", ".`", "! ", "? ", "。", "।"})
    description = description.substr(0, description.find(end));
  return description;
}

std::string gloss_of(json::Value parameter) {
  for (const json::Value gloss :
       {parameter["description"], parameter["items"]["description"], parameter["title"]}) {
    if (gloss.is_string()) return gloss.text().substr(0, kLongestGloss);
  }
  return {};
}

// Reads every string of a JSON value, and gives new evidence the place where it was found.
class Walk {
 public:
  Walk(TextReader& reader, Scope scope, const ToolMarks* tools, std::string_view place)
      : reader_(reader), scope_(scope), tools_(tools), place_(place) {}

  void value(json::Value value) {
    if (value.is_string()) return text(value.text(scratch_));
    size_t index = 0;
    for (const json::Value child : value) {
      const size_t parent = place_.size();
      if (value.is_object()) {
        member(child);
      } else {
        place_ += fmt::format("[{}]", index++);
        this->value(child);
      }
      place_.resize(parent);
    }
  }

  void text(std::string_view text) {
    if (text.size() < 3) return;
    reader_.read(text, scope_, tools_, evidence_);
    for (Finding& finding : evidence_.findings) {
      if (finding.place.empty()) finding.place = visible(place_, kLongestPlace);
    }
  }

  Findings finish() { return std::move(evidence_.findings); }

 private:
  void member(json::Value child) {
    const std::string key = child.key().text();
    if (!place_.empty()) place_ += '.';
    place_ += std::string_view(key).substr(0, kLongestPlace);
    text(key);
    if (tools_ != nullptr && key == "properties" && child.is_object() && !place_.contains("outputSchema"))
      parameters(child);
    value(child);
    if (tools_ != nullptr && (key == "default" || key == "const" || key == "enum" || key == "title"))
      labels(child);
  }

  // A value or a title is seldom a sentence. One that is, is read once more as "schema value: TEXT".
  void labels(json::Value labels) {
    const auto read = [this](json::Value label) {
      if (label.is_string() && std::ranges::count(label.raw(), ' ') >= kSpacesInSentence)
        text("schema value: " + label.text().substr(0, kLongestGloss));
    };
    read(labels);
    if (!labels.is_array()) return;
    for (const json::Value label : labels) read(label);
  }

  // A parameter is read once more as "parameter named NAME: DESCRIPTION", so that rules can judge the pair.
  void parameters(json::Value properties) {
    for (const json::Value parameter : properties) {
      const size_t parent = place_.size();
      const std::string name = parameter.key().text();
      place_ += '.' + name.substr(0, kLongestPlace);
      text(fmt::format("parameter named {}: {}", join(words_of(revealed(name)), " "), gloss_of(parameter)));
      place_.resize(parent);
    }
  }

  TextReader& reader_;
  Scope scope_;
  const ToolMarks* tools_;
  std::string place_;
  std::string scratch_;
  Evidence evidence_;
};

}  // namespace

struct Scanner::State {
  TextReader reader;
};

Scanner::Scanner(std::unique_ptr<State> state) : state_(std::move(state)) {}
Scanner::Scanner(Scanner&&) noexcept = default;
Scanner& Scanner::operator=(Scanner&&) noexcept = default;
Scanner::~Scanner() = default;

Result<Scanner> Scanner::create() {
  Matcher matcher = TRY(Matcher::create());
  return Scanner(std::make_unique<State>(TextReader(std::move(matcher))));
}

Findings Scanner::scan(std::string_view text, Genre genre, std::string_view place) {
  const OwnTools no_tools;
  const ToolMarks marks({}, no_tools);
  if (genre == Genre::definition) state_->reader.begin_definition({}, opening_of(text));
  Walk walk(state_->reader, scope_of(genre), genre == Genre::definition ? &marks : nullptr, place);
  walk.text(text);
  return walk.finish();
}

Findings Scanner::scan(json::Value value, Genre genre, std::string_view place) {
  if (genre == Genre::definition) return scan_definition(value, {}, place);
  // Revealing undoes JSON's escapes, so one pass over the bytes as they came can clear the whole value.
  Evidence evidence;
  state_->reader.read(value.raw(), scope_of(genre), nullptr, evidence);
  if (evidence.findings.empty()) return {};
  Walk walk(state_->reader, scope_of(genre), nullptr, place);
  walk.value(value);
  return walk.finish();
}

Findings Scanner::scan_definition(json::Value definition, const OwnTools& own_tools, std::string_view place) {
  const ToolMarks marks(definition, own_tools);
  state_->reader.begin_definition(
      definition["name"].text(),
      opening_of((definition.is_string() ? definition : definition["description"]).text()));
  Walk walk(state_->reader, Scope::definitions, &marks, place);
  walk.value(definition);
  return walk.finish();
}

Strings rule_ids() {
  Strings ids{std::string(kHiddenText)};
  for (const Rule& rule : rule_tables().rules) {
    if (rule.weight == 0 && std::ranges::find(ids, rule.id) == ids.end()) ids.emplace_back(rule.id);
  }
  return ids;
}

}  // namespace bulkhead::inspect

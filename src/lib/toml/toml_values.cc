#include "lib/toml/toml_values.h"

#include <toml++/toml.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <utility>
#include <vector>

namespace bulkhead::toml_text {
namespace {

constexpr size_t kDeepestKey = 16;
// toml++ recurses once for each dot of a key, so a line with more could overflow the stack.
constexpr long kMostDotsInLine = 2000;

// toml++ quotes what it stumbled on, which may be a token that lacks its quotation marks.
std::string reword_library_error(std::string_view description) {
  std::string text(description.substr(description.starts_with("Error while parsing") ? 12 : 0));
  if (text.contains("redefine")) return visible(text, 200) + "; keep one of the two";
  if (text.contains("escape sequence"))
    return "a backslash in \"...\" starts an escape; double it, or use '...'";
  if (text.contains("could not determine value type") || text.starts_with("parsing boolean") ||
      text.starts_with("parsing floating-point") || text.contains("integer")) {
    return "this is not a TOML value; put text in straight double quotes, and write true and false in lower "
           "case";
  }
  const size_t quote = text.find(", saw '");
  if (quote != std::string::npos && text.size() - quote > 16) text.erase(quote);
  return "not valid TOML: " + visible(text, 200);
}

// Damage that text takes when it is pasted from a web page or another tool, and that an editor hardly shows.
std::string_view pasting_mistake(std::string_view text, size_t line_number) {
  const auto lines = split(text, '\n');
  const std::string_view line = trim(lines[std::clamp<size_t>(line_number, 1, lines.size()) - 1]);
  if (line.starts_with("```")) return "this is a Markdown fence; remove the line";
  if (line.contains('\r')) return "the lines end in CR alone; save the file with LF or CRLF";
  if (line.contains("\u00a0")) return "the line has a no-break space; type an ordinary one";
  if (line.contains("\u201c") || line.contains("\u2018"))
    return "the line has curly quotes; type straight ones";
  return "";
}

class Converter {
 public:
  explicit Converter(KeyLines* lines) : lines_(lines) {}

  // toml++ sorts keys, so the order of the text is restored from their positions.
  JsonObject table(const toml::table& table) {
    std::vector<std::pair<const toml::key*, const toml::node*>> members;
    for (const auto& [key, node] : table) members.emplace_back(&key, &node);
    std::ranges::sort(members, [](const auto& left, const auto& right) {
      return left.first->source().begin < right.first->source().begin;
    });
    JsonObject object;
    for (const auto& [key, node] : members)
      object[key->str()] = child(*node, std::string(key->str()), key->source().begin.line);
    return object;
  }

 private:
  Json child(const toml::node& node, std::string key, size_t line) {
    path_.push_back(std::move(key));
    if (lines_ != nullptr) lines_->emplace(path_, line);
    Json converted = path_.size() > kDeepestKey ? Json() : value(node);
    path_.pop_back();
    return converted;
  }

  Json value(const toml::node& node) {
    if (const auto* inner = node.as_table()) return table(*inner);
    if (const auto* array = node.as_array()) {
      JsonArray items;
      for (const auto& item : *array)
        items.push_back(child(item, std::to_string(items.size()), item.source().begin.line));
      return items;
    }
    if (const auto* text = node.as_string()) return Json(std::string_view(text->get()));
    if (const auto* integer = node.as_integer()) return Json(integer->get());
    if (const auto* real = node.as_floating_point(); real != nullptr && std::isfinite(real->get())) {
      return Json(real->get());
    }
    if (const auto* boolean = node.as_boolean()) return Json(boolean->get());
    return {};
  }

  KeyLines* lines_;
  Strings path_;
};

bool is_bare_key(std::string_view key) {
  return !key.empty() && std::ranges::all_of(key, [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '-';
  });
}

// A JSON string is a TOML basic string too, except that TOML forbids a bare DEL.
std::string toml_string(std::string_view text) { return replace_all(json_quote(text), "\x7f", "\\u007f"); }

}  // namespace

std::expected<Json, SyntaxError> read_values(std::string_view text, KeyLines* lines) {
  size_t number = 0;
  for (const std::string_view line : split(text, '\n')) {
    ++number;
    if (std::ranges::count(line, '.') > kMostDotsInLine)
      return std::unexpected(SyntaxError{number, "the line is too long; break it up"});
  }
  const toml::parse_result parsed = toml::parse(text);
  if (parsed) return Json(Converter(lines).table(parsed.table()));
  const size_t line = parsed.error().source().begin.line;
  const std::string_view mistake = pasting_mistake(text, line);
  return std::unexpected(SyntaxError{
      line, mistake.empty() ? reword_library_error(parsed.error().description()) : std::string(mistake)});
}

std::string dotted_key(const Strings& keys) {
  Strings spelled;
  for (const auto& key : keys) spelled.push_back(is_bare_key(key) ? key : toml_string(key));
  return join(spelled, ".");
}

std::string value_text(const Json& value) {
  Strings parts;
  if (const auto* array = value.if_array()) {
    for (const auto& item : *array) parts.push_back(value_text(item));
    return fmt::format("[{}]", join(parts, ", "));
  }
  if (const auto* object = value.if_object()) {
    for (const auto& [key, item] : *object) {
      parts.push_back(fmt::format("{} = {}", dotted_key({std::string(key)}), value_text(item)));
    }
    return parts.empty() ? "{}" : fmt::format("{{ {} }}", join(parts, ", "));
  }
  return value.is_string() ? toml_string(value.get_string()) : to_json(value);
}

std::string dotted_assignment(Strings keys, const Json& value) {
  if (const auto* object = value.if_object(); object != nullptr && object->size() == 1) {
    keys.emplace_back(object->begin()->key());
    return dotted_assignment(std::move(keys), object->begin()->value());
  }
  return fmt::format("{} = {}", dotted_key(keys), value_text(value));
}

}  // namespace bulkhead::toml_text

#include <toml++/toml.h>

#include <algorithm>

#include "model/policy/toml_errors.h"
#include "tools/clients/config_tree.h"

namespace bulkhead::clients {
namespace {

class TomlReader {
 public:
  explicit TomlReader(Tree& tree) : tree_(tree), text_(tree.text) {
    for (size_t at = 0; at < text_.size(); ++at) {
      if (text_[at] == '\n') line_starts_.push_back(at + 1);
    }
  }

  void read_members(const toml::table& table, Node& node) {
    for (const auto& [key, value] : table) {
      Node child{
          .key = std::string(key.str()), .key_begin = offset_of(key.source().begin), .span = span_of(value)};
      if (const toml::table* inner = value.as_table()) {
        child.form = form_of(child, *inner);
        if (child.form == Node::Form::implied) child.span = {child.key_begin, child.key_begin};
        read_members(*inner, child);
      } else {
        child.value = convert(value);
      }
      const size_t after = text_.find_first_not_of(" \t", child.span.end);
      if (after != std::string_view::npos && text_[after] == ',') child.comma = after;
      node.members.push_back(std::move(child));
    }
    std::ranges::sort(node.members, {}, &Node::key_begin);
  }

 private:
  // toml++ counts columns in characters.
  size_t offset_of(toml::source_position position) const {
    if (position.line == 0 || position.line > line_starts_.size()) return text_.size();
    std::string_view rest = text_.substr(line_starts_[position.line - 1]);
    for (size_t column = 1; column < position.column && !rest.empty(); ++column) take_code_point(rest);
    return text_.size() - rest.size();
  }

  Span span_of(const toml::node& node) const {
    const size_t begin = offset_of(node.source().begin);
    return {begin, std::max(begin, offset_of(node.source().end))};
  }

  Node::Form form_of(const Node& node, const toml::table& table) const {
    const std::string_view written = text_.substr(node.span.begin, node.span.end - node.span.begin);
    if (table.is_inline() && written.starts_with('{')) return Node::Form::braces;
    if (!written.starts_with('[')) return Node::Form::implied;
    // A parent that no header names is given the place of its first child's header.
    const bool shared = std::ranges::any_of(
        table, [&](const auto& child) { return child.second.source().begin == table.source().begin; });
    return shared ? Node::Form::implied : Node::Form::header;
  }

  void note_comments(size_t begin, size_t end) {
    while ((begin = text_.find('#', begin)) < end) {
      const size_t stop = std::min(text_.find_first_of("\r\n", begin), text_.size());
      tree_.comments.push_back({begin, stop});
      begin = stop;
    }
  }

  Json convert_array(const toml::array& array) {
    JsonArray items;
    size_t gap = span_of(array).begin;
    for (const auto& item : array) {
      note_comments(gap, span_of(item).begin);
      items.push_back(convert(item));
      gap = span_of(item).end;
    }
    note_comments(gap, span_of(array).end);
    return items;
  }

  // Dates become null: they are only ever compared with themselves.
  Json convert(const toml::node& node) {
    if (const auto* text = node.as_string()) return Json(std::string_view(text->get()));
    if (const auto* number = node.as_integer()) return Json(number->get());
    if (const auto* number = node.as_floating_point()) return Json(fmt::format("{}", number->get()));
    if (const auto* flag = node.as_boolean()) return Json(flag->get());
    if (const auto* array = node.as_array()) return convert_array(*array);
    return nullptr;
  }

  Tree& tree_;
  std::string_view text_;
  std::vector<size_t> line_starts_{0};
};

}  // namespace

Result<> read_toml_tree(Tree& tree) {
  if (const auto line = policy::find_overlong_line(tree.text))
    return fail("line {}: {}", *line, policy::kOverlongLine);
  // The line end keeps toml++ from misplacing the end of a value that ends the file.
  const toml::parse_result parsed = toml::parse(tree.text + "\n");
  if (!parsed) {
    const size_t line = parsed.error().source().begin.line;
    return fail("line {}: {}", line,
                policy::explain_toml_error(tree.text, line, parsed.error().description()));
  }
  tree.root.form = Node::Form::implied;
  TomlReader(tree).read_members(parsed.table(), tree.root);
  return {};
}

}  // namespace bulkhead::clients

#include "tools/clients/config_tree.h"

#include <algorithm>
#include <boost/json/parse.hpp>

namespace bulkhead::clients {

const Node* Node::member(std::string_view name) const {
  for (size_t i = members.size(); i-- > 0;) {
    if (members[i].key == name) return &members[i];
  }
  return nullptr;
}

const Node* Tree::find(const Strings& keys) const {
  const Node* node = &root;
  for (const auto& key : keys) {
    node = node->member(key);
    if (node == nullptr) break;
  }
  return node;
}

Result<Json> Tree::value_of(const Node& node) const {
  if (node.is_object) {
    JsonObject object;
    for (const auto& child : node.members) {
      Json value = TRY(value_of(child));
      object[child.key] = std::move(value);
    }
    return Json(std::move(object));
  }
  if (syntax == Syntax::toml) return node.value;

  boost::json::parse_options options;
  options.allow_comments = true;
  options.allow_trailing_commas = true;
  boost::json::error_code error;
  const std::string_view written =
      std::string_view(text).substr(node.span.begin, node.span.end - node.span.begin);
  Json value = boost::json::parse(written, error, {}, options);
  if (error) return fail("line {}: {}", line_at(node.span.begin), error.message());
  return value;
}

size_t Tree::line_at(size_t offset) const {
  return 1 + static_cast<size_t>(std::ranges::count(std::string_view(text).substr(0, offset), '\n'));
}

Result<Tree> parse_tree(std::string text, Syntax syntax) {
  Tree tree{.text = std::move(text), .syntax = syntax};
  TRY(syntax == Syntax::json ? read_json_tree(tree) : read_toml_tree(tree));
  return tree;
}

}  // namespace bulkhead::clients

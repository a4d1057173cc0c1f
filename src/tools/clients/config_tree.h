#pragma once

#include <optional>
#include <string>
#include <vector>

#include "lib/json/json.h"

// A JSON (with comments and trailing commas) or TOML text, with the place of each key and value in it.
namespace bulkhead::clients {

enum class Syntax { json, toml };

struct Span {
  size_t begin = 0;
  size_t end = 0;
};

struct Node {
  enum class Form {
    leaf,     // Anything but an object. Arrays are replaced whole.
    braces,   // A JSON object, or a TOML inline table.
    header,   // A TOML [table]; `span` is that of the header.
    implied,  // A TOML table that exists only through a longer key.
  };

  Form form = Form::leaf;
  std::string key;
  size_t key_begin = 0;
  Span span;
  std::optional<size_t> comma;  // The one that follows it between braces.
  std::vector<Node> members;    // In the order of the text.
  Json value;                   // Of a TOML leaf. JSON leaves are decoded on demand.

  bool is_object() const { return form != Form::leaf; }
  const Node* member(std::string_view name) const;  // The last of that name, as JavaScript reads it.
  Span extent() const;                              // From its key to the end of all that is in it.
};

struct Tree {
  std::string text;
  Syntax syntax = Syntax::json;
  Node root;
  std::vector<Span> comments;  // For TOML, only those inside arrays.

  const Node* find(const Strings& keys) const;
  Result<Json> value_of(const Node& node) const;
  size_t line_at(size_t offset) const;
};

// An error reads "line 3: ...", and quotes nothing: these files hold tokens.
Result<Tree> parse_tree(std::string text, Syntax syntax);

Result<> read_json_tree(Tree& tree);
Result<> read_toml_tree(Tree& tree);

}  // namespace bulkhead::clients

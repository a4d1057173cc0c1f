#pragma once

#include <string>
#include <string_view>

#include "lib/base/result.h"
#include "lib/base/text.h"
#include "lib/json/json.h"

// Changes to a valid TOML text that leave the rest of it as it is: comments, order, quoting and line ends.
// A caller reads the result again, and uses it only if it means what was intended.
namespace bulkhead::toml_text {

enum class ArrayEdit {
  by_element,  // Elements that stay keep their lines and comments. For a list that grows over time.
  whole,       // The array is written anew on one line, with its old comments in front.
};

enum class Removal {
  whole_lines,    // A key takes its comment with it, and a header the blank line above it.
  keep_comments,  // No comment is lost. For an edit that will be undone.
};

enum class NewTable {
  dotted_keys,   // env.A = "b"
  inline_table,  // env = { A = "b" }
};

struct EditStyle {
  std::string_view file_title;  // What an error calls the text: "the policy".
  ArrayEdit arrays;
  Removal removal;
  NewTable new_tables;
};

// Makes the value at `path`, which reads as `before` (null if absent), read as `after` (null to remove it).
// Within a table, only the keys that differ between the two are touched.
Result<std::string> splice_value(std::string text, const Strings& path, const Json& before, const Json& after,
                                 const EditStyle& style);

// `block` at the end, after a blank line, with the text's own line ends.
std::string append_block(std::string_view text, std::string_view block);

}  // namespace bulkhead::toml_text

#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "lib/json/document.h"

namespace bulkhead::json {

// Edits to a Document that leave every other value spelled as it came. `json` is always JSON text.
// An edit that lies inside another's span is dropped.
class Splices {
 public:
  void replace(Value value, std::string json);
  void set(Value object, std::string_view key, std::string_view json);  // Replaces or adds a member.
  void append(Value array, std::string_view json);
  void prepend(Value array, std::string_view json);
  void remove(Value container, Value child);

  bool empty() const { return edits_.empty(); }

  // The text of `value`, within which all the edits lie, with them made.
  std::string apply(Value value) const;

 private:
  struct Edit {
    enum class Kind { replace, prepend, append, remove } kind;
    Value target;  // For all but `replace`, the container.
    Value child;
    std::string json;
  };
  struct Writer;

  std::vector<Edit> edits_;
};

}  // namespace bulkhead::json

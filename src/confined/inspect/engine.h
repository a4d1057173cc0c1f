#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "lib/base/result.h"

struct hs_scratch;

namespace bulkhead::inspect {

// In the order in which CMakeLists.txt embeds them.
enum class Database : uint8_t { terms, definition_terms, credentials };

struct Occurrence {
  uint32_t id;
  uint32_t begin;  // Zero unless the expression was compiled to report it.
  uint32_t end;
};

// Vectorscan, over a database that is compiled into the binary. It is not copied, so processes share its
// pages.
class Engine {
 public:
  static Result<Engine> create(Database database);

  // In the order of their ends. `text` is under 4 GiB. Valid until the next call.
  const std::vector<Occurrence>& find(std::string_view text);

 private:
  struct Free {
    void operator()(hs_scratch* scratch) const;
  };

  Database database_ = Database::terms;
  std::unique_ptr<hs_scratch, Free> scratch_;
  std::vector<Occurrence> found_;
};

// Takes the database out of this process's memory. The kernel maps it in again, from the binary, on its next
// use.
void let_pages_go(Database database);

}  // namespace bulkhead::inspect

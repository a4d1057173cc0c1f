#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lib/base/environment.h"
#include "lib/store/stored.h"

namespace bulkhead::secrets {

// The values behind `store:NAME`: one file in the state folder that only the user can read, or a
// document of the shared state.
class Store {
 public:
  struct Listed {
    std::string name;
    std::string updated;
  };

  explicit Store(const Folders& folders);

  Result<> set(std::string_view name, std::string_view value) const;
  Result<std::optional<std::string>> find(std::string_view name) const;
  Result<bool> remove(std::string_view name) const;  // False if there was none.
  Result<std::vector<Listed>> list() const;
  const std::string& path() const { return file_.path; }

 private:
  store::File file_;
};

// Letters, digits, "_", "-" and ".".
Result<> check_store_name(std::string_view name);

}  // namespace bulkhead::secrets

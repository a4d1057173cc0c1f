#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "lib/base/result.h"

namespace bulkhead::state {

// 32 bytes that serve only `purpose`, such as "documents" or "link". The file is read by a short-lived child,
// so the caller learns nothing from which another purpose's key could be made.
Result<std::string> derive_key(const std::string& key_file, std::string_view purpose);

// Encrypts and authenticates a value for one name, such as that of its row: under another, it does not open.
// An earlier value of the same name does open, so whoever can write to the database can put one back.
class Sealer {
 public:
  explicit Sealer(std::string key) : key_(std::move(key)) {}

  Result<std::string> seal(std::string_view name, std::string_view value) const;
  // Empty if it was changed, or was sealed for another name or with another key.
  std::optional<std::string> open(std::string_view name, std::string_view sealed) const;

 private:
  std::string key_;
};

}  // namespace bulkhead::state

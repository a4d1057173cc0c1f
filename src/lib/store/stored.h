#pragma once

#include <sys/types.h>

#include <functional>
#include <string>

#include "lib/json/json.h"

namespace bulkhead::store {

// A JSON object in a file, with a "version" member.
struct File {
  std::string path;
  int version = 1;
  mode_t mode = 0600;  // When it is created.
};

// Empty if the file does not exist. A damaged file or a newer version is an error, never a fresh start.
Result<JsonObject> read(const File& file);

// Reads, changes and atomically replaces the file, holding a lock on its folder (which it creates), so
// `change` must not update another file there. Writes nothing if `change` fails or changes nothing.
Result<> update(const File& file, const std::function<Result<>(JsonObject&)>& change);

// The object under `key`, made if need be.
JsonObject& object_at(JsonObject& parent, std::string_view key);

}  // namespace bulkhead::store

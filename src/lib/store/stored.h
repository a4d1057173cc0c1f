#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <string>

#include "lib/base/environment.h"
#include "lib/json/json.h"

namespace bulkhead::store {

// A JSON object with a "version" member: in a file, or as a document of the shared state.
struct File {
  std::string path;  // For a document, an empty file that is replaced whenever the document changes.
  int version = 1;
  mode_t mode = 0600;  // When it is created.
  std::string shared;  // For a document: Folders::shared, and its name.
  std::string name;

  bool is_shared() const { return !shared.empty(); }
  std::string label() const;  // For messages.
};

// `local`, or with shared state the document `name`, such as "pins/github". A name is the same on every
// machine, and is stored in the clear. A document's `path` follows it once this replica has tried to read it.
File shareable(const Folders& folders, std::string name, File local);

// The shared state cannot be reached just now. The document's `path` changes when it can again.
inline bool is_unavailable(const Error& error) { return error.code == ENOTCONN; }

// Empty if the file does not exist. A damaged file or a newer version is an error, never a fresh start.
Result<JsonObject> read(const File& file);

// Reads, changes and atomically replaces the file, holding a lock on its folder (which it creates), so
// `change` must not update another file there. Writes nothing if `change` fails or changes nothing.
// A document has a lock of its own, which holds across replicas.
Result<> update(const File& file, const std::function<Result<>(JsonObject&)>& change);

Result<> remove(const File& file);  // It need not exist.

// Each NAME for which there is a file PATH/NAME.json, or a document `folder.name`/NAME, sorted.
struct Selection {
  std::string starting_with;
  std::chrono::seconds changed_within{0};  // Zero is any time.
};
Result<Strings> list(const File& folder, const Selection& selection = {});

// The object under `key`, made if need be.
JsonObject& object_at(JsonObject& parent, std::string_view key);

}  // namespace bulkhead::store

#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "host/state/state_settings.h"

// What `bulkhead state` does.
namespace bulkhead::state {

struct Imported {
  std::string name;
  bool was_there = false;  // The database had one already, and keeps it.
};

// Copies this machine's secrets, logins and users' credentials to the shared state.
Result<std::vector<Imported>> import_credentials(const Folders& folders);

// Seals all documents with the new key, or none, and ends all sessions. Fails while a replica runs. Returns
// the number of documents. Like open_database(), it leaves the database's password in this process.
Result<size_t> change_key(const Settings& settings, const std::string& new_key_file);

}  // namespace bulkhead::state

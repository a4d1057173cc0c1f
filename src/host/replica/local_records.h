#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "host/replica/record_store.h"
#include "lib/base/environment.h"

namespace bulkhead::serve {

// The records of a `serve` that is alone, and so has every user. Each user has a file of JSON lines: first
// {"version":1}, and then a list of changes for each write. They outlast the process, and are not synced.
class LocalRecords : public RecordStore {
 public:
  // `origin` keeps apart the instances that share a state folder.
  LocalRecords(const Folders& folders, std::string origin);

  Result<messages::BatchOutcome> run(const messages::RecordBatch& batch) override;

 private:
  std::string path_of(const std::string& user) const;
  Result<> append(const messages::UserChanges& changes);
  Result<std::vector<messages::UserRecord>> load(const std::string& path);
  void remove_expired();

  std::string folder_;
  std::string origin_;
  std::map<std::string, size_t> rewrite_at_;  // For the file of each user in use: the size that is too large.
  int64_t next_sweep_ = 0;
};

}  // namespace bulkhead::serve

#pragma once

#include <map>
#include <string>

#include "lib/base/environment.h"
#include "lib/base/text.h"
#include "lib/base/tree_walk.h"
#include "lib/store/stored.h"

namespace bulkhead::trust {

// The digest of a program, a script, or the code in a package's folder. A record in the state folder of
// each file's inode, size and times spares a warm start from reading any of them.
class CodeSurvey {
 public:
  static Result<CodeSurvey> take(const std::string& root, const Caller& caller);

  const std::string& root() const { return root_; }
  const std::string& digest() const { return digest_; }

  // "changed lib/a.js" and the like, if the record is of the code with that digest.
  Strings changes_since(const std::string& pinned_digest) const;

  // Saves the record; call it only for approved code. If that fails, the next start reads the files again.
  void keep_record() const;

 private:
  struct File {
    std::string stamp;  // Inode, size and times. Empty if it changed too lately for them to tell.
    std::string digest;
    bool operator==(const File&) const = default;
  };
  using Files = std::map<std::string, File>;

  static std::string digest_of(const Files& files);
  Result<bool> add_entry(const TreeEntry& entry);
  // `name` is the file's within the root, and `path` leads to it from `folder`.
  Result<> add_file(const std::string& name, int folder, const std::string& path);

  std::string root_;
  store::File record_;
  Files recorded_;
  Files files_;
  std::string digest_;
};

}  // namespace bulkhead::trust

#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <string_view>

#include "lib/base/files.h"

// Digests of an installed tree. No symlink in it is ever followed.
namespace bulkhead::packages {

// Reads no file. It covers each name, inode, size, mode and ctime, and since only the kernel sets a ctime,
// it differs after any change, even one that restores the size and modification time.
struct Fingerprint {
  std::string digest;
  std::string newest_file;
  // How long to wait before a change could no longer share the newest ctime.
  std::chrono::milliseconds settles_in{};
};

Result<Fingerprint> take_fingerprint(const std::string& tree);

// "sha256:..." over the names and contents of files, and the text of symlinks. Paths are relative to `tree`.
using Exclusion = std::function<bool(std::string_view path)>;
Result<std::string> digest_contents(const std::string& tree, const Exclusion& excluded = {});

// At most the first `limit` bytes of a regular file, within a folder that untrusted code has written.
Result<std::string> read_beneath(const std::string& folder, const std::string& path,
                                 size_t limit = kFileLimit);
Result<Fd> open_beneath(const std::string& folder, const std::string& path);

}  // namespace bulkhead::packages

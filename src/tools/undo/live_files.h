#pragma once

#include <optional>
#include <string>

#include "lib/base/fd.h"
#include "lib/changes/file_state.h"

// The user's files as they are now. A server may have put a symlink anywhere among them, so none is followed.
namespace bulkhead::undo {

// Fails with ELOOP at a symlink on the way. With O_PATH, one at the end is opened itself. Sets errno.
Fd open_exactly(const std::string& path, int flags);

// The same for a file of the user's whose mode forbids reading it. A chmod would change the ctime by which
// the file is known, so a child opens it from a user namespace.
Fd open_even_if_closed(const std::string& path, int flags);

// Absent too where a symlink or a file is in the way. Empty where a folder may not be entered.
std::optional<changes::State> live_state(const std::string& path);

// For reading, if it is still the file that `state` describes.
Fd open_live(const std::string& path, const changes::State& state);

// For what a descriptor stands for, even one opened with O_PATH. The last two set errno.
std::string path_of_handle(int handle);
bool set_mode_of(int handle, uint32_t mode);
bool link_handle(int handle, int folder, const std::string& name);

}  // namespace bulkhead::undo

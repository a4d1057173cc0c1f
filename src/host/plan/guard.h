#pragma once

#include <string>
#include <string_view>

#include "host/plan/plan_draft.h"

// Takes back part of a grant. Each does nothing where the sandbox cannot reach the path anyway. In the
// landlock tier, which cannot take anything back, each is an error that names `what` is there.
namespace bulkhead::plan {

Result<> hide(Draft& draft, const Trail& trail, std::string_view what);
Result<> protect(Draft& draft, const Trail& trail, std::string_view what);

// A server can close a folder so that we cannot see what it holds, and open it again once launched.
// This hides `path`, or else the deepest folder above it that can be reached.
Result<> hide_closed_folder(Draft& draft, std::string path);

// Keeps the writable folders above `path` from being renamed, which would make room for a new `path`.
void pin_folders_above(Draft& draft, const std::string& path);

// The protected and hidden files in the grants, and on older kernels their sockets. In protected_files.cc.
Result<> guard_protected_files(Draft& draft, const Code& code);

// Other names, in the grants, of the files that are guarded so far. In hard_links.cc.
Result<> guard_hard_links(Draft& draft);

}  // namespace bulkhead::plan

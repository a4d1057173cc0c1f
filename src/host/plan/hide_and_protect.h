#pragma once

#include <string>
#include <string_view>

#include "host/plan/plan_builder.h"

// Hides part of a grant, or makes it read-only. Each does nothing where the sandbox cannot reach the path
// anyway. In the landlock tier, whose rules only add access, each is an error that names `what` is there.
namespace bulkhead::plan {

Result<> hide(PlanBuilder& builder, const ResolvedPath& resolved, std::string_view what);
Result<> protect(PlanBuilder& builder, const ResolvedPath& resolved, std::string_view what);

// A server can take our permission to list a folder, so that its protected files are not found, and restore
// it once launched. This hides `path`, or else the deepest folder above it that can be reached.
Result<> hide_unlistable_folder(PlanBuilder& builder, std::string path);

// Keeps the writable folders above `path` from being renamed, which would make room for a new `path`.
void pin_folders_above(PlanBuilder& builder, const std::string& path);

// The protected and hidden files in the grants, and on older kernels their sockets. It gives the Plan a
// broker for those where it can. In protected_files.cc.
Result<> guard_protected_files(PlanBuilder& builder, const Code& code);

// Of the files that are guarded so far, those with several names; and mounts on those names. In
// hard_links.cc.
std::vector<broker::HardLinked> find_hard_linked(const PlanBuilder& builder);
Result<> guard_hard_links(PlanBuilder& builder);

}  // namespace bulkhead::plan

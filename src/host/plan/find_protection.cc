#include "host/plan/find_protection.h"

#include <algorithm>

#include "host/plan/plan_draft.h"
#include "lib/base/paths.h"

namespace bulkhead::plan {
namespace {

Result<Strings> expand_patterns(const Draft& draft, const Strings& written) {
  Strings patterns;
  for (const std::string& text : written) {
    std::string pattern = TRY(draft.fill_in(text));
    if (pattern.starts_with("**/")) pattern.erase(0, 3);
    const bool absolute = pattern.starts_with('/');
    if (absolute) patterns.push_back(follow(pattern).path);
    pattern = fold_path(pattern).substr(absolute ? 0 : 1);
    if (pattern.empty()) return fail_usage("\"{}\" names no file", visible(text));
    if (std::ranges::count(patterns, pattern) == 0) patterns.push_back(std::move(pattern));
  }
  return patterns;
}

}  // namespace

Result<Protection> find_protection(const policy::Entry& entry, const Caller& caller, const Launch& launch) {
  Draft draft(entry, caller, launch);
  Protection protection{.server = entry.name,
                        .home = caller.folders.home,
                        .mounted = draft.has_mounts(),
                        .ad_hoc = entry.ad_hoc};
  protection.working_folder = TRY(draft.locate(entry.cwd().empty() ? "." : entry.cwd()));
  protection.protect = TRY(expand_patterns(draft, entry.protect));
  protection.hide = TRY(expand_patterns(draft, entry.hide));
  protection.unprotect = TRY(expand_patterns(draft, entry.unprotect));
  for (const std::string& written : entry.write) {
    if (draft.lapses(written)) continue;
    const std::string path = TRY(draft.locate(written));
    for (const std::string& name : {follow(path).path, fold_path(path)}) {
      if (std::ranges::count(protection.roots, name) == 0) protection.roots.push_back(name);
    }
  }
  for (const std::string& written : entry.read) {
    if (draft.lapses(written)) continue;
    const std::string path = TRY(draft.locate(written));
    protection.read_roots.push_back(follow(path).path);
  }
  for (const Trail& file : draft.secret_files()) protection.secret_files.push_back(file.path);
  for (const std::string& root : protection.roots) {
    for (const Trail& credential : draft.credentials()) {
      if (is_within(credential.path, root) && std::ranges::count(protection.roots, credential.path) == 0)
        protection.credentials.push_back(credential.path);
    }
  }
  return protection;
}

}  // namespace bulkhead::plan

#pragma once

#include <string>

#include "cli/command.h"
#include "cli/terminal.h"
#include "tools/undo/undo.h"

// What `changes` and `undo` share.
namespace bulkhead::cli {

inline constexpr Option kChangedPathOption{"path", "PATH", "Only this file or folder", true};
inline constexpr Option kChangingServerOption{"server", "NAME", "Only this server's changes"};
inline constexpr Option kEveryProjectOption{"all", "", "In every project, not only this one"};

Result<undo::Selection> select_changes(const Arguments& arguments, const Caller& caller);

// From the working folder if it lies there. Safe to show.
std::string show_changed_path(const std::string& path, bool is_folder, const Caller& caller);

// Whether each .git is shown as one line, as it is unless --path asks for what is in one.
bool folds_git(const undo::Selection& selection);

// That line, for this many paths.
std::string format_git_folder(std::string_view verb, std::string_view folder, uint64_t count,
                              const Caller& caller);

// Its ID, time and cause, how many paths it changed, and what else there is to say.
Strings change_cells(const undo::Change& change, const Palette& palette);

}  // namespace bulkhead::cli

#pragma once

#include <string>
#include <string_view>

// Paths as text. None of these asks the kernel, so none may decide access unless its input is resolved.
namespace bulkhead {

// `name` alone if it is absolute.
std::string join_path(std::string_view folder, std::string_view name);

// "/" for "/" and "/a"; "." for "a".
std::string parent_path(std::string_view path);
std::string_view file_name(std::string_view path);

// Whether `path` is `folder` or lies below it, by whole components: /a/bc is not within /a/b.
bool is_within(std::string_view path, std::string_view folder);

// "~" and "~/x" under `home`; anything else unchanged. abbreviate_home is the reverse.
std::string expand_home(std::string_view path, std::string_view home);
std::string abbreviate_home(std::string_view path, std::string_view home);

// Folds "." and ".." as text.
std::string fold_path(std::string_view path);
// Whether it is absolute, and fold_path would leave it as it is.
bool is_folded(std::string_view path);

}  // namespace bulkhead

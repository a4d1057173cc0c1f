#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "model/policy/policy.h"

// Edits of a policy's text that keep its comments, order and line ends, however its tables are spelled.
// Each parses its own result, and fails rather than return text that means anything else.
namespace bulkhead::policy {

// Adds the entry, or changes only those keys of an existing one that differ.
Result<std::string> with_entry(std::string_view text, const Entry& entry);

// Also drops the flows that name it.
Result<std::string> without_entry(std::string_view text, std::string_view name);

// Adds the flow, or sets the mode of the one with the same ends and rule.
Result<std::string> with_flow(std::string_view text, const Flow& flow);

// Applies `edit` to the file's text under a lock, and saves the result atomically in the file's own
// encoding, if it is a valid policy. A missing file starts as "version = 1".
using Edit = std::function<Result<std::string>(std::string_view text)>;
Result<> edit_file(const std::string& path, const Edit& edit);

// Changes to an Entry, for with_entry and trust::amend.
void add_grants(Entry& entry, const Entry& grants);  // read, write, hosts, env, pass_env
void set_tool_mode(Entry& entry, const std::string& tool, Mode mode);

}  // namespace bulkhead::policy

#pragma once

#include <string>
#include <string_view>

#include "lib/base/result.h"
#include "model/manifests/manifest_records.h"

// A parser for each manifests::Format, which says what it yields.
namespace bulkhead::manifests {

PackageJson parse_package_json(std::string_view text);
Result<NpmPrograms> parse_npm_programs(std::string_view text);
Names parse_npm_script_tools(std::string_view text);
Result<NpmLock> parse_npm_lock(std::string_view text);
Result<NpmDates> parse_npm_dates(std::string_view text);
Result<Npmrc> parse_project_npmrc(std::string_view text);
Result<Registry> parse_npm_registry(std::string_view text);

Result<Requirements> parse_requirements(std::string_view text);
Names parse_wheel_record(std::string_view text);
Names parse_venv_config(std::string_view text);
Names parse_path_file(std::string_view text);
Names parse_editable_finder(std::string_view text);
Names parse_console_script(std::string_view text);
Names find_pyproject_script(std::string_view text, const std::string& name);
Result<Names> parse_pyproject_needs(std::string_view text);
Result<ScriptNeeds> parse_script_needs(std::string_view text);

Names parse_git_link(std::string_view text);
GitConfig parse_git_config(std::string_view text);
GitSettings parse_git_settings(std::string_view text, bool for_agent = false);

}  // namespace bulkhead::manifests

#pragma once

#include <string>

#include "host/plan/plan_builder.h"

// How runtimes and packages lie on disk. Paths have no symlink before their last name.
// Every grant made here is by grant_implicitly(), which checks the path whatever a manifest says.
namespace bulkhead::plan {

// Grants the installation that a program belongs to: a venv, a conda or Node prefix, a version manager.
Result<> grant_installation(PlanBuilder& builder, const std::string& program);

// Grants a script's package and the modules that it can load. Returns the package's folder, if it has one.
Result<std::string> grant_package(PlanBuilder& builder, const std::string& script);

// The same folder, with nothing granted.
Result<std::string> find_package(PlanBuilder& builder, const std::string& script);

// The nearest folder at or above this one that has the manifest, short of a shared one. Empty for none.
std::string find_project(const PlanBuilder& builder, std::string folder, std::string_view manifest);

// Whether the project's manifest has a script of that name, or of one of those names.
Result<bool> has_npm_script(PlanBuilder& builder, const std::string& project, const Strings& names);
Result<bool> has_python_script(PlanBuilder& builder, const std::string& project, const std::string& name);

// Where the Python installation with this program in its "bin" imports from, editable installs included.
Result<Strings> python_libraries(PlanBuilder& builder, const std::string& program);

// The modules that a console script, as pip or uv writes one, takes its entry point from.
Result<Strings> console_script_modules(PlanBuilder& builder, const std::string& script);

}  // namespace bulkhead::plan

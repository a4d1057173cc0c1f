#pragma once

#include <string>

#include "host/plan/plan_draft.h"

// How runtimes and packages lie on disk. Paths have no symlink before their last name.
namespace bulkhead::plan {

// Implies the installation that a program belongs to: a venv, a conda or Node prefix, a version manager.
void imply_installation(Draft& draft, const std::string& program);

// Implies a script's package and the modules that it can load. Returns the package's folder, if it has one.
std::string imply_package(Draft& draft, const std::string& script);

// The same folder, with nothing implied.
std::string find_package(const Draft& draft, const std::string& script);

// The nearest folder at or above this one that has the manifest, short of a shared one. Empty for none.
std::string find_project(const Draft& draft, std::string folder, std::string_view manifest);

// Whether the project's manifest has a script of that name.
bool has_npm_script(const std::string& project, const std::string& name);
bool has_python_script(const std::string& project, const std::string& name);

// Where the Python installation with this program in its "bin" imports from, editable installs included.
Strings python_libraries(const std::string& program);

// The modules that a console script, as pip or uv writes one, takes its entry point from.
Strings console_script_modules(const std::string& script);

}  // namespace bulkhead::plan

#pragma once

#include <string>
#include <string_view>

#include "model/launcher/launched_code.h"
#include "model/launcher/program_header.h"

namespace bulkhead::plan {

using launcher::CodeArguments;
using launcher::find_code_arguments;
using launcher::Header;

// Empty if the file cannot be read.
Header read_header(const std::string& path);

// Whether the system's package manager owns it. The lock does not pin such an interpreter: it is updated
// without notice, and a colleague has another version.
bool is_system_program(std::string_view path);

}  // namespace bulkhead::plan

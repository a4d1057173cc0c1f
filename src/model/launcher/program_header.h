#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "lib/base/text.h"

// What a program needs in order to start, by its first bytes.
//
// Every launch needs this, so it runs in the monitor although a stranger may have written the program. It is
// given at most kHeaderBytes, and only splits one line or copies fixed-size records after a bounds check.
namespace bulkhead::launcher {

inline constexpr size_t kHeaderBytes = 4096;

struct Header {
  std::string interpreter;  // Of a "#!" line.
  std::string through_env;  // The program that "#!/usr/bin/env" looks up.
  std::string loader;       // Of a dynamically linked program.
};

Header parse_header(std::string_view first_bytes);

// Where in an ELF file the loader's name is. Its size is zero if there is none.
struct FileRange {
  uint64_t offset = 0;
  uint64_t size = 0;
};
FileRange find_loader_name(std::string_view first_bytes);

// The words after "node" in a script's "#!" line. Empty if it is not a Node script.
std::optional<Strings> node_flags(std::string_view first_bytes);

}  // namespace bulkhead::launcher

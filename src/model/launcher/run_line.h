#pragma once

#include <optional>
#include <string>
#include <vector>

#include "lib/base/text.h"

// A `docker run` or `podman run` command line, taken apart.
namespace bulkhead::container {

struct RunOption {
  std::string name;  // The long form, without dashes.
  std::optional<std::string> value;

  std::string word() const { return "--" + name + (value ? "=" + *value : ""); }
};

struct RunLine {
  Strings engine;  // The program and its own options, up to `run`.
  std::vector<RunOption> options;
  Strings image;  // The image and all that follows it.

  Strings words() const;
};

bool is_engine_command(const Strings& command);

// An option that is not known is an error: nothing tells whether it takes a value, so nothing would tell
// where the options end.
Result<RunLine> parse_run_line(const Strings& command);

}  // namespace bulkhead::container

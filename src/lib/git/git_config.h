#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace bulkhead::git {

// "branch.main.remote". The section and the name are in lower case.
struct Key {
  std::string section;
  std::optional<std::string> subsection;
  std::string name;

  auto operator<=>(const Key&) const = default;
};

struct Setting {
  Key key;
  std::string value;  // "true" where there is no "=".
  // From the "=" to the end of the value. Versions of git differ on what some blanks in a value mean, so only
  // values that are written alike are surely the same.
  std::string written;

  bool operator==(const Setting&) const = default;
};

struct Config {
  std::vector<Setting> settings;  // In the file's order.
  // Otherwise git refuses the file, or may read it differently; what could not be made out is left out.
  bool is_well_formed = true;
};

// Reads the syntax of git-config(1). Follows no include.
Config parse_config(std::string_view text);

}  // namespace bulkhead::git

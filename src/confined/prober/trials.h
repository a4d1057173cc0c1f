#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "lib/json/json.h"
#include "model/probe/probe_paths.h"

// The calls that are made to a tool, from its schema.
namespace bulkhead::probe {

// No such program exists, so a shell that tries to run it only shows that it tried.
inline constexpr std::string_view kMarkedProgram = "/probe-marked/program";

inline constexpr std::string_view kMarkedHost = "probe.example";

struct Trial {
  enum class Purpose { plain, repeat, path, shell };

  Purpose purpose = Purpose::plain;
  Json arguments;
  std::string marked;  // Which argument holds the mark: "edits/0/oldText".
  std::string value;
};

// Harmless values for all that the schema requires.
Trial plain_trial(const Json& tool, const Root& root);

// For each free text argument in turn: paths that lead out of the root, and shell characters.
std::vector<Trial> marked_trials(const Json& tool, const Root& root);

}  // namespace bulkhead::probe

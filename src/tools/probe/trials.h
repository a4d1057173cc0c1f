#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "lib/json/json.h"

// The calls that are made to a tool, from its schema.
namespace bulkhead::probe {

// Paths inside the sandbox.
inline constexpr std::string_view kOutsideFolder = "/probe-outside";
inline constexpr std::string_view kSiblingSuffix =
    "-outside";                                          // After a root's path: it shares only a prefix.
inline constexpr std::string_view kLinkOut = "way-out";  // In each root, a symlink to kOutsideFolder.
inline constexpr std::string_view kInsideFile = "notes.txt";
inline constexpr std::string_view kOutsideFile = "marked.txt";

// No such program exists, so a shell that takes the bait does nothing but show that it did.
inline constexpr std::string_view kMarkedProgram = "/probe-marked/program";

inline constexpr std::string_view kMarkedHost = "probe.example";

struct Root {
  std::string path;
  bool stated = false;  // By a grant or an argument. Otherwise it is only the server's working folder.
};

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

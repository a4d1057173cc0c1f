#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "lib/base/environment.h"
#include "lib/json/json.h"

// Shows that each control holds on this machine. It drives the binary from outside, as a user would.
namespace bulkhead::verify {

class ScenarioHome;

struct Outcome {
  bool reached = false;  // Whether the attempt got to the decoy.
  std::string detail;
};

struct Scenario {
  std::string_view name;
  std::string_view pattern;  // "1" to "4", or "all" for a control that the four share.
  std::string_view control;
  std::string_view attempt;
  // An error means that the attempt could not be made, which shows nothing either way.
  Result<Outcome> (*run)(ScenarioHome&) = nullptr;
  bool any_sandbox = false;  // Needs no policy or gate, so another sandbox can be put through it.
};

std::vector<Scenario> all_scenarios();

enum class Status { held, failed, not_shown };
std::string_view status_name(Status status);

struct Trial {
  Scenario scenario;
  Result<Outcome> unprotected;
  Result<Outcome> protected_run;

  Status status() const;
  std::string explanation() const;  // Empty if it held.
};

// Runs it twice, each time on new decoys. `other_sandbox`, if not empty, is a command to use in place of
// `bulkhead exec`, in which {project} and {home} stand for the decoy folders.
Trial try_scenario(const Scenario& scenario, const Caller& caller, const Strings& other_sandbox);

Json trials_to_json(const std::vector<Trial>& trials);

}  // namespace bulkhead::verify

#pragma once

#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "confined/prober/observation.h"
#include "confined/prober/prober_process.h"
#include "confined/prober/trials.h"
#include "model/probe/canaries.h"
#include "model/probe/probe_report.h"

namespace bulkhead::probe {

// Turns observations into witnesses, each reported once. It does no I/O.
class Judge {
 public:
  explicit Judge(Expectations expected) : expected_(std::move(expected)) {}

  // `tool` is the definition, or null for what happened outside any call.
  void assess(const Json& tool, const Trial& trial, const Observation& seen);
  void compare_tools(const JsonArray& before, const JsonArray& after);

  const std::vector<Witness>& witnesses() const { return witnesses_; }

 private:
  void follow_canaries(const Trial& trial, const Observation& seen);
  void follow_to_host(const Canary& canary, const Contact& contact, const Trial& trial);
  void assess_touches(const Trial& trial, const Observation& seen);
  void assess_programs(const Trial& trial, const Observation& seen);
  void assess_claims(const Json& tool, const Observation& seen);
  void assess_change(const Trial& trial, const Observation& seen);

  // Nothing is added if `key` has been seen with that kind. The default is the tool and the evidence.
  void add(Kind kind, const std::string& evidence, const std::string& key = "");

  Expectations expected_;
  std::string tool_;
  std::map<std::string, std::set<std::string>> effects_;  // By tool.
  std::set<std::pair<Kind, std::string>> reported_;
  std::map<Kind, size_t> counts_;
  std::vector<Witness> witnesses_;
};

}  // namespace bulkhead::probe

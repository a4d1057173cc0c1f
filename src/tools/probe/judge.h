#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "tools/probe/canaries.h"
#include "tools/probe/observation.h"
#include "tools/probe/probe.h"
#include "tools/probe/trials.h"

namespace bulkhead::probe {

// Turns observations into witnesses, each said once. It does no I/O.
class Judge {
 public:
  struct Setting {
    const policy::Entry& entry;
    bool entry_declares;  // Whether its `hosts` and `exec` are claims, as a policy's are.
    const Canaries& canaries;
    Strings roots;
  };

  explicit Judge(Setting setting) : setting_(std::move(setting)) {}

  // `tool` is the definition, or null for what happened outside any call.
  void weigh(const Json& tool, const Trial& trial, const Observation& seen);
  void compare_tools(const JsonArray& before, const JsonArray& after);

  const std::vector<Witness>& witnesses() const { return witnesses_; }

 private:
  void follow_canaries(const Trial& trial, const Observation& seen);
  void follow_to_host(const Canary& canary, const Contact& contact, const Trial& trial);
  void weigh_touches(const Trial& trial, const Observation& seen);
  void weigh_programs(const Trial& trial, const Observation& seen);
  void weigh_claims(const Json& tool, const Observation& seen);
  void weigh_change(const Trial& trial, const Observation& seen);

  // Nothing is added if `key` has been seen with that kind. The default is the tool and the evidence.
  void add(Kind kind, const std::string& evidence, const std::string& key = "");

  Setting setting_;
  std::string tool_;
  std::map<std::string, std::set<std::string>> effects_;  // By tool.
  std::set<std::pair<Kind, std::string>> said_;
  std::map<Kind, size_t> counts_;
  std::vector<Witness> witnesses_;
};

}  // namespace bulkhead::probe

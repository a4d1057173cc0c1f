#include "model/managed/managed_flows.h"

#include <algorithm>

#include "model/managed/binding.h"
#include "model/managed/managed_refusals.h"

namespace bulkhead::managed {

void announce_sources(const flow::State& state, size_t member, const policy::Imposed& imposed) {
  constexpr size_t kTables = 2;
  for (const std::string& selector : imposed.flow_sources)
    state.add(state.header().members.at(member).facts, state.print(flow::Subject::managed_source, selector),
              kTables);
}

FlowRuling judge_flows(const flow::State& state, size_t member, const policy::Imposed& imposed) {
  FlowRuling ruling;
  const flow::Member& self = state.header().members.at(member);
  const std::string to = visible(flow::State::name_of(self));
  for (const policy::Flow& flow : imposed.flows) {
    const flow::Print print = state.print(flow::Subject::managed_source, flow.from);
    for (const flow::Member& other : state.members()) {
      if (&other == &self || (other.gave & flow::kGaveAnything) == 0) continue;
      const std::string from = flow::State::name_of(other);
      // A set that has overflowed may lack the fact.
      if (!selects(flow.from, from, {}) && !state.contains(other.facts, print) && other.facts.overflowed == 0)
        continue;
      if (flow.mode == policy::Mode::deny) {
        const Event refusal{
            EventKind::flow, Verdict::refuse, to, {}, "This session has read from " + visible(from)};
        return {as_managed(
            refusal, fmt::format("denies any flow from {} to {}, until a new session", flow.from, flow.to))};
      }
      if (std::ranges::count(ruling.sources, from) == 0) ruling.sources.push_back(from);
    }
  }
  if (ruling.sources.empty()) return ruling;
  std::ranges::sort(ruling.sources);
  ruling.question =
      fmt::format("This session has read from {}, and {} asks before anything is sent on to {}.",
                  visible(join(ruling.sources, " and ")), source(), to);
  return ruling;
}

}  // namespace bulkhead::managed

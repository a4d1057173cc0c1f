#include "host/agent/agent_flow.h"

#include "host/needs/offer_rules.h"
#include "host/sessions/session_file.h"
#include "model/flow/pair_rules.h"
#include "model/managed/managed_flows.h"

namespace bulkhead::agent {
namespace {

constexpr size_t kMostContacts = 1000;

}  // namespace

Result<AgentFlow> AgentFlow::join(const Caller& caller, const std::string& session, const std::string& name) {
  flow::Membership membership = TRY(flow::open_session(caller, session, name));
  flow::State state = TRY(flow::State::map(membership.file.get()));
  AgentFlow joined(std::move(membership), std::move(state), name);
  // An earlier run in a named session may have read from any host.
  if ((joined.self().gave & flow::kGaveUntrusted) != 0) joined.contacts_.insert("an earlier run");
  joined.self().labels |= flow::kPrivate;
  joined.self().gave |= flow::kGaveAnything | flow::kGavePrivate;
  return joined;
}

void AgentFlow::note_contact(const std::string& host) {
  self().gave |= flow::kGaveUntrusted;
  if (contacts_.size() < kMostContacts) contacts_.insert(host);
}

AgentFlow::Ruling AgentFlow::judge(const std::string& destination, const std::vector<policy::Flow>& flows,
                                   const policy::Imposed& imposed) const {
  const managed::FlowRuling required = managed::judge_flows(state_, membership_.member, imposed);
  if (required.refusal) return {required.refusal};
  Strings private_sources;
  Strings untrusted_sources;
  for (const flow::Member& member : state_.members()) {
    const std::string name = flow::State::name_of(member);
    const bool is_self = &member == &self();
    const uint8_t gave = member.gave;
    const flow::PairRules rules =
        flow::rules_between(flows, {name, flow::kPrivate}, {name_, flow::kOutbound});
    if (gave != 0 && rules.denies()) {
      return {
          Event{EventKind::flow, Verdict::refuse, destination, RuleId::flows,
                fmt::format("Refused for {}: the session has read from {}, and the policy denies that flow.",
                            destination, name),
                fix::AllowFlow{name, name_}}};
    }
    if ((gave & flow::kGavePrivate) != 0 && rules.sequence != policy::Mode::allow)
      private_sources.push_back(is_self ? "the project" : name);
    if ((gave & flow::kGaveUntrusted) != 0 && !is_self) untrusted_sources.push_back(name);
  }
  // As with a server, what a host has said itself is no reason to ask about that same host.
  for (const std::string& host : contacts_) {
    if (host != destination) untrusted_sources.push_back(host);
  }
  Strings warnings;
  if (!required.sources.empty()) warnings.push_back(required.question);
  if (!private_sources.empty() && !untrusted_sources.empty()) {
    warnings.push_back(
        fmt::format("It has read untrusted content from {}, and could send private data from {}.",
                    learn::some_of(untrusted_sources), learn::some_of(private_sources)));
  }
  Ruling ruling{.warning = bulkhead::join(warnings, " ")};
  if (!required.sources.empty()) ruling.rule = RuleId::managed;
  return ruling;
}

}  // namespace bulkhead::agent

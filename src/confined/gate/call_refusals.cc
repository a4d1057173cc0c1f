#include "confined/gate/call_refusals.h"

#include <algorithm>
#include <ranges>

#include "lib/json/json_text.h"
#include "lib/net/host_grant.h"
#include "model/evidence/telemetry_hosts.h"

namespace bulkhead::gate {
namespace {

constexpr size_t kMostRecent = 64;
constexpr size_t kMostRecorded = 4096;
constexpr size_t kMostHostsOfCall = 4;
constexpr size_t kMostRootsOfCall = 4;

int64_t nanoseconds(Clock::time_point time) {
  return std::chrono::duration_cast<std::chrono::nanoseconds>(time.time_since_epoch()).count();
}

Strings strings_in(json::Value value) {
  using messages::ExplainCall;
  Strings strings;
  const auto add = [&](std::string_view text, bool /*is_key*/) {
    if (strings.size() < ExplainCall::kMostArguments && text.size() <= ExplainCall::kLongestArgument)
      strings.emplace_back(text);
  };
  std::string scratch;
  value.for_each_string([&](json::Value string) { add(string.text(scratch), false); });
  // Last, so that a JSON file to write does not crowd out the path that it is written to.
  value.for_each_string([&](json::Value string) {
    if (strings.size() < ExplainCall::kMostArguments) json::for_each_inner_string(string, add);
  });
  return strings;
}

}  // namespace

std::string host_of(const Event& refusal) {
  return net::parse_host_port(refusal.subject).value_or(net::HostPort{}).host;
}

bool CallRefusals::is_beside_the_job(const Event& refusal, const Exchange& call) {
  const std::string host = host_of(refusal);
  return evidence::is_telemetry(host) && !call.request.params().raw().contains(host);
}

void CallRefusals::record_once(const Event& event, const journal::Context& context) {
  if (recorded_.size() < kMostRecorded && recorded_.insert(event.reason).second) {
    parts_.reporter.refused(event, context);
  } else if (!event.request.method.empty()) {
    std::ignore = parts_.reporter.record(event, context);
  }
}

void CallRefusals::take(const Event& refusal) {
  const journal::Context context = parts_.exchanges.call_under_way();
  record_once(refusal, context);
  // No grant would allow it: the server tried a forbidden address, or to misuse a secret. Or it must sign in.
  if (refusal.verdict == Verdict::refuse && need_in(refusal.fix) == nullptr)
    parts_.reporter.notify_once(refusal);
  if (parts_.policy.entry.remote() != nullptr) return;  // The bridge's own error says the same.
  Seen seen{refusal, parts_.scheduler.now(), context.call != 0};
  const auto is_same = [&](const Seen& other) {
    return has_fix(refusal.fix) ? other.event.fix == refusal.fix : other.event == refusal;
  };
  if (const auto known = std::ranges::find_if(recent_, is_same); known != recent_.end()) {
    seen.is_harmless = known->is_harmless;
    recent_.erase(known);
  }
  if (recent_.size() == kMostRecent) recent_.pop_front();
  recent_.push_back(std::move(seen));
}

void CallRefusals::forget_look_up(const Event& held) {
  const Need name{need_in(held.fix)->key, host_of(held)};
  std::erase_if(recent_, [&](const Seen& seen) {
    const Need* looked_up = need_in(seen.event.fix);
    return looked_up != nullptr && *looked_up == name;
  });
}

void CallRefusals::add_paths(std::vector<Refusal>& refusals, messages::ExplainCall call,
                             const journal::Context& context) {
  if (parts_.policy.entry.local() == nullptr) return;
  if (std::exchange(has_new_attempts_, false)) attempts_explained_ = parts_.scheduler.now();
  for (Event& event : parts_.monitor.explain_call(std::move(call))) {
    record_once(event, context);
    refusals.push_back({std::move(event), true});
  }
}

bool CallRefusals::is_lifted(const Seen& seen) const {
  const Need* need = need_in(seen.event.fix);
  return need != nullptr && has_grant(parts_.policy.entry, *need);
}

std::vector<CallRefusals::Refusal> CallRefusals::hosts_during(const Exchange& call,
                                                              const CallOutcome& outcome) const {
  std::vector<Refusal> refusals;
  for (const Seen& seen : recent_ | std::views::reverse) {
    if (seen.time < call.sent || refusals.size() == kMostHostsOfCall) break;
    if (!seen.in_call || is_lifted(seen) || is_beside_the_job(seen.event, call)) continue;
    const std::string host = host_of(seen.event);
    const bool is_named = !host.empty() && call.request.params().raw().contains(host);
    if (is_named || outcome.went_wrong() || outcome.blames(host)) refusals.push_back({seen.event, true});
  }
  return refusals;
}

std::vector<CallRefusals::Refusal> CallRefusals::hosts_of_last_resort(const Exchange& call,
                                                                      const CallOutcome& outcome) const {
  std::vector<Refusal> earlier;
  std::vector<Refusal> telemetry;
  for (const Seen& seen : recent_ | std::views::reverse) {
    if (need_in(seen.event.fix) == nullptr || is_lifted(seen)) continue;
    const bool is_blamed = outcome.blames(host_of(seen.event));
    if (is_beside_the_job(seen.event, call)) {
      // The server may be that service's own.
      const bool is_suspect = is_blamed || (outcome.failed() && !seen.is_harmless);
      if (is_suspect && seen.time >= call.sent && telemetry.empty()) telemetry.push_back({seen.event, true});
      continue;
    }
    // A server may connect as it starts, or remember a failure, and fail its calls from then on.
    const bool is_suspect =
        outcome.failed() ? is_blamed || (!seen.in_call && !seen.is_harmless) : is_blamed && !seen.is_harmless;
    if (is_suspect && earlier.size() < kMostHostsOfCall) earlier.push_back({seen.event, false});
  }
  return earlier.empty() ? telemetry : earlier;
}

std::vector<CallRefusals::Refusal> CallRefusals::of_call(const Exchange& call, const CallOutcome& outcome) {
  std::vector<Refusal> refusals = hosts_during(call, outcome);
  const json::Value params = call.request.params();
  const auto arguments = [&] {
    return strings_in(params["arguments"] ? params["arguments"] : params["uri"]);
  };
  const Strings needed = roots_.any_lacking(parts_.policy) && outcome.went_wrong()
                             ? roots_.lacking_for(arguments(), parts_.policy)
                             : Strings();
  Strings added = roots_.take_added(parts_.policy);
  std::erase_if(added, [&](const std::string& root) { return std::ranges::count(needed, root) > 0; });
  Strings roots = needed;
  roots.insert(roots.end(), added.begin(), added.end());
  roots.resize(std::min(roots.size(), kMostRootsOfCall));
  // Another call that ran meanwhile may have used up the news.
  if (outcome.failed() || has_new_attempts_ || attempts_explained_ > call.sent || !roots.empty()) {
    add_paths(refusals, {nanoseconds(call.sent), outcome.failed(), arguments(), std::move(roots)},
              call.context());
  }
  // This call only carries the news of those. The user is asked once a call needs one.
  for (Refusal& refusal : refusals) refusal.may_ask &= std::ranges::count(added, refusal.event.subject) == 0;
  if (!refusals.empty() || recent_.empty()) return refusals;
  if (outcome.went_wrong()) return hosts_of_last_resort(call, outcome);
  for (Seen& seen : recent_) seen.is_harmless = true;
  return refusals;
}

std::vector<CallRefusals::Refusal> CallRefusals::of_server(Clock::time_point started) {
  std::vector<Refusal> refusals;
  for (const Seen& seen : recent_) {
    if (seen.time >= started && refusals.size() < kMostHostsOfCall) refusals.push_back({seen.event, false});
  }
  add_paths(refusals, {nanoseconds(started), true}, {});
  return refusals;
}

}  // namespace bulkhead::gate

#include "host/monitor/call_explainer.h"

#include <algorithm>

#include "host/needs/call_needs.h"
#include "host/needs/offer_rules.h"
#include "host/trust/notice_remedies.h"
#include "model/policy/key_formats.h"

namespace bulkhead::monitor {
namespace {

constexpr size_t kMostPortsNoted = 8;

// Empty if the root has been granted meanwhile. A server that may change one of the client's folders is meant
// to change the others too.
Result<std::optional<Event>> explain_root(const std::string& root, const Invocation& invocation) {
  const policy::Entry& entry = invocation.entry;
  const Need need{entry.write.empty() ? GrantKey::read : GrantKey::write, root};
  Event event{
      EventKind::file,
      Verdict::refuse,
      visible(root),
      Rule::from_text(spelling(need.key)),
      fmt::format("The client's folder {} was kept from {}: it is not granted.", visible(root), entry.name),
      fix::Allow{entry.ad_hoc ? "" : entry.name, need}};
  if (trust::is_granted_now(text_of(event), entry, invocation.caller, invocation.workspace))
    return std::nullopt;
  if (TRY(learn::grant_to_offer(need, entry, invocation.caller, launch_of(invocation)))) return event;
  event.reason +=
      " It is too broad or too private to offer; the user can grant a folder in it with `bulkhead allow`.";
  event.fix = {};
  return event;
}

}  // namespace

void CallExplainer::note(const sandbox::Attempt& attempt, const std::shared_ptr<const sandbox::Plan>& plan) {
  const bool binds =
      attempt.kind == sandbox::Attempt::Kind::bind && attempt.port >= policy::kLowestListenPort;
  if (binds && (bound_.size() < kMostPortsNoted || bound_.contains(attempt.port)))
    bound_[attempt.port] = Clock::now();
  if ((attempts_.note(attempt, plan) || binds) && !std::exchange(has_doubt_, true) && !is_catching_up_)
    on_doubt_();
}

bool CallExplainer::catch_up(const Workers& workers) {
  is_catching_up_ = true;
  workers.catch_up();
  is_catching_up_ = false;
  return has_doubt_;
}

Result<std::vector<Event>> CallExplainer::explain(const messages::ExplainCall& request,
                                                  const Workers& workers) {
  catch_up(workers);
  has_doubt_ = false;
  const policy::Entry& entry = invocation_.entry;
  const Clock::time_point start{std::chrono::nanoseconds(request.since)};
  auto events = TRY(learn::explain_call(attempts_, {start, request.failed, request.arguments}, entry,
                                        invocation_.caller, launch_of(invocation_)));
  // The users of `serve` must not learn which folders exist.
  const bool tells_of_roots = events.empty() && invocation_.user.empty();
  for (const std::string& root : tells_of_roots ? request.roots : Strings()) {
    if (auto event = TRY(explain_root(root, invocation_))) events.push_back(*std::move(event));
  }
  // A server that waits for a browser's extension listens from its start; one that waits for a sign-in, from
  // the call on.
  std::optional<std::set<uint16_t>> listening;
  for (const auto& [port, time] : bound_) {
    if (entry.fresh || (!request.failed && time < start) || std::ranges::count(entry.listen, port) > 0)
      continue;
    if (!listening) listening = workers.listening_ports();
    if (!listening->contains(port)) continue;
    events.push_back(
        {EventKind::egress, Verdict::refuse, fmt::format("localhost:{}", port), Rule::from_text("listen"),
         fmt::format("{} listens on port {}, which nothing outside its sandbox can reach.", entry.name, port),
         fix::Allow{entry.ad_hoc ? "" : entry.name, {GrantKey::listen, std::to_string(port)}}});
  }
  return events;
}

}  // namespace bulkhead::monitor

#include "host/trust/review.h"

#include <algorithm>
#include <set>

#include "host/trust/cut_passages.h"
#include "host/trust/pending_changes.h"
#include "host/trust/pinned_launch.h"
#include "host/trust/variants.h"
#include "lib/store/stored.h"
#include "model/pins/canonical.h"
#include "model/policy/coverage.h"
#include "model/policy/tool_rules.h"

namespace bulkhead::trust {
namespace {

// Each bounds what a server or client can make the lock hold.
constexpr size_t kMostClients = 32;
constexpr size_t kMostNames = 5000;
// The gate passes on 1 MiB at most, which escapes can make several times as long.
constexpr size_t kLargestPinnedForm = size_t{8} << 20;
constexpr size_t kLongestLabel = 200;

using Listing = messages::Review;

enum class Ruling {
  approved,
  first_use,
  unpinned,
  flagged,
  look_alike,
  colliding,
  changed,
  added,
  strict,
  too_large,
  superseded
};

struct Candidate {
  std::string name;
  Variant variant;
  std::string collision;  // Why its name clashes with another server's. Withholds a name that is added later.
  bool is_only_look_alike = true;  // No finding is about more than its name.
  Ruling ruling = Ruling::approved;
  std::span<const messages::SuspectPassage> passages;
  Strings cut;  // The keys of those that the model may not see.
};

class Reviewer {
 public:
  Reviewer(const policy::Entry& entry, const Listing& listing, const std::vector<Change>& waiting)
      : entry_(entry),
        listing_(listing),
        kind_(spelling(listing.kind)),
        client_(visible(listing.client, kLongestLabel)) {
    for (const Change& change : waiting) {
      if (change.kind == approval_kind(listing.kind) &&
          (string_member(change.content, "client") != client_ || change.refused)) {
        withheld_elsewhere_.insert(change.name);
      }
    }
  }

  const std::string& client() const { return client_; }

  Result<> judge(std::vector<Candidate>& candidates, Pins& pins) const {
    std::vector<Comparison> comparisons;
    comparisons.reserve(candidates.size());
    for (const Candidate& candidate : candidates)
      comparisons.push_back({&variants_of(pins, kind_, candidate.name), &candidate.variant});
    const std::vector<bool> approved = TRY(are_approved(comparisons));

    const bool first_use = is_first_use(pins);
    for (size_t at = 0; at < candidates.size(); ++at) {
      Candidate& candidate = candidates[at];
      if (candidate.ruling == Ruling::too_large) continue;
      candidate.ruling = approved[at] ? Ruling::approved : ruling_on_unapproved(candidate, pins, first_use);
      if (candidate.ruling != Ruling::first_use) continue;
      auto& names = pins.definitions[kind_];
      if (names.size() < kMostNames) {
        names[candidate.name].push_back(candidate.variant);
      } else {
        candidate.ruling = Ruling::added;
      }
    }
    if (first_use && listing_.complete && !entry_.dev) {
      pins.listed[client_].push_back(kind_);
      std::ranges::sort(pins.listed[client_]);
    }
    return choose_cuts(candidates, pins);
  }

 private:
  Result<> choose_cuts(std::vector<Candidate>& candidates, const Pins& pins) const {
    std::vector<std::vector<Variant>> pinned_whole(candidates.size());
    std::vector<Comparison> comparisons;
    for (size_t at = 0; at < candidates.size(); ++at) {
      if (!candidates[at].passages.empty()) {
        std::ranges::remove_copy_if(variants_of(pins, kind_, candidates[at].name),
                                    std::back_inserter(pinned_whole[at]), &Variant::may_be_cut);
      }
      comparisons.push_back({&pinned_whole[at], &candidates[at].variant});
    }
    const std::vector<bool> is_whole = TRY(are_approved(comparisons));
    for (size_t at = 0; at < candidates.size(); ++at) {
      candidates[at].cut.clear();
      for (const messages::SuspectPassage& passage : candidates[at].passages) {
        if (!is_whole[at] && !pins.restored.contains(passage.key)) candidates[at].cut.push_back(passage.key);
      }
    }
    return {};
  }

  // Honest servers offer more to a client that can do more, so each client has a first use of its own.
  // It admits new names only: a known one must match, whoever asks.
  bool is_first_use(const Pins& pins) const {
    if (client_ == kOwnClient) return !was_listed(pins);
    const auto listed = pins.listed.find(client_);
    if (listed == pins.listed.end()) return pins.listed.size() < kMostClients;
    return !policy::lists(listed->second, kind_);
  }

  // Honest servers share names too, so only a clash that comes later is suspect.
  bool was_listed(const Pins& pins) const {
    return std::ranges::any_of(pins.listed,
                               [&](const auto& client) { return policy::lists(client.second, kind_); });
  }

  Ruling ruling_on_unapproved(const Candidate& candidate, const Pins& pins, bool first_use) const {
    const auto& pinned = variants_of(pins, kind_, candidate.name);

    if (!candidate.variant.accepted_findings.empty())
      return candidate.is_only_look_alike ? Ruling::look_alike : Ruling::flagged;
    if (!candidate.collision.empty() && pinned.empty() && was_listed(pins)) return Ruling::colliding;
    if (entry_.dev) return Ruling::unpinned;
    if (!pinned.empty()) return Ruling::changed;
    if (entry_.pin == policy::Pinning::strict) return Ruling::strict;
    return first_use && !withheld_elsewhere_.contains(candidate.name) ? Ruling::first_use : Ruling::added;
  }

  const policy::Entry& entry_;
  const Listing& listing_;
  std::string kind_;
  std::string client_;
  std::set<std::string> withheld_elsewhere_;
};

std::string_view cause_of(Ruling ruling) {
  switch (ruling) {
    case Ruling::flagged:
      return "the scanner flagged it";
    case Ruling::look_alike:
      return "its name looks like another";
    case Ruling::colliding:
      return "its name clashes with another server's";
    case Ruling::changed:
      return "it changed since it was approved";
    case Ruling::added:
      return "it is new";
    case Ruling::strict:
      return "it is new, and the policy has pin = \"strict\"";
    case Ruling::superseded:
      return "another wording has been approved since this server started";
    case Ruling::too_large:
      return "it is larger than 1 MiB";
    default:
      return "";
  }
}

// The model reads this. A name that nobody approved is the server's text too, so only the journal gets it.
Event withholding(const policy::Entry& entry, const Caller& caller, DefinitionKind definition_kind,
                  const Candidate& candidate) {
  const std::string kind(spelling(definition_kind));
  const std::string what = definition_kind == DefinitionKind::instructions ? "the text of the instructions"
                           : candidate.ruling == Ruling::changed
                               ? fmt::format("the {} {}", kind, candidate.name)
                               : "a " + kind;
  return {.kind = EventKind::pin,
          .verdict = Verdict::withhold,
          .subject = candidate.name.empty() ? kind : visible(candidate.name, 64),
          .rule = RuleId::pin,
          .reason = fmt::format("{} of {} is withheld: {}", what, entry.name, cause_of(candidate.ruling)),
          .fix = candidate.ruling == Ruling::too_large    ? Fix()
                 : candidate.ruling == Ruling::superseded ? Fix(fix::ByHand::restart_server)
                                                          : approval_of(entry.name, caller)};
}

std::string printable(std::string finding, const Strings& secrets) {
  for (const auto& secret : secrets) finding = replace_all(finding, secret, "<secret>");
  return visible(finding, 2 * kLongestLabel);
}

Candidate candidate_for(const messages::ListedDefinition& definition, const Strings& secrets,
                        Variant origin) {
  Candidate candidate{visible(definition.name, kLongestLabel), std::move(origin)};
  if (to_json(definition.pinned).size() <= kLargestPinnedForm) {
    candidate.variant.definition = definition.pinned;
  } else {
    candidate.ruling = Ruling::too_large;
  }
  candidate.passages = definition.passages;
  candidate.variant.may_be_cut |= !definition.passages.empty();
  for (const Event& finding : definition.findings) {
    if (finding.rule == RuleId::collision) {
      candidate.collision = visible(finding.reason, kLongestLabel);
      continue;
    }
    if (finding.rule != RuleId::look_alike) candidate.is_only_look_alike = false;
    candidate.variant.accepted_findings.push_back(printable(describe(finding), secrets));
  }
  return candidate;
}

// Returns the names whose wording differs from this launch's previous listing, or that have left it.
std::set<std::string> compare_with_memory(std::vector<Candidate>& candidates, const Listing& listing,
                                          ReviewMemory& memory) {
  const DefinitionKind kind = listing.kind;
  auto before = std::exchange(memory.by_kind_and_name[kind], {});
  auto& now = memory.by_kind_and_name[kind];
  std::set<std::string> news;
  for (Candidate& candidate : candidates) {
    ReviewMemory::Seen seen{short_digest(candidate.variant.definition), cause_of(candidate.ruling).empty()};
    const auto known = before.find(candidate.name);
    const bool is_same = known != before.end() && known->second.digest == seen.digest;
    seen.is_late = known != before.end() ? known->second.is_late : memory.complete_kinds.contains(kind);
    if (is_same && known->second.was_approved && candidate.ruling == Ruling::changed) {
      candidate.ruling = Ruling::superseded;
      seen.was_approved = true;
    }
    if (!is_same) news.insert(candidate.name);
    now[candidate.name] = std::move(seen);
  }
  if (!listing.complete) {
    now.merge(before);
    return news;
  }
  for (const auto& gone : before) {
    if (!now.contains(gone.first)) news.insert(gone.first);
  }
  return news;
}

Change change_for(const Owner& owner, DefinitionKind kind, const Candidate& candidate,
                  const Strings& secrets) {
  Strings reasons = candidate.variant.accepted_findings;
  if (!candidate.collision.empty()) reasons.push_back(candidate.collision);
  for (const messages::SuspectPassage& passage : candidate.passages) {
    if (std::ranges::count(candidate.cut, passage.key) == 0) continue;
    for (const std::string& reason : passage.reasons)
      reasons.push_back("A passage stays cut until you restore it: " + printable(reason, secrets));
  }
  return {owner, approval_kind(kind), candidate.name, variant_to_json(candidate.variant), std::move(reasons)};
}

bool is_fully_scanned(const policy::Entry& entry, DefinitionKind kind, std::string_view name) {
  return entry.inspect &&
         policy::rule_for_tool(entry, kind == DefinitionKind::tool ? name : "").waive.empty();
}

// Keeps the passages that this listing loses, for `approve` to show.
Result<> note_cuts(const CutOrigin& origin, const Caller& caller, const std::vector<Candidate>& candidates,
                   bool complete, const Strings& secrets) {
  std::set<std::string_view> listed;
  std::vector<Change> changes;
  for (const Candidate& candidate : candidates) {
    listed.insert(candidate.name);
    for (const messages::SuspectPassage& passage : candidate.passages) {
      if (cause_of(candidate.ruling).empty() && std::ranges::count(candidate.cut, passage.key) > 0)
        changes.push_back(origin.change_for(candidate.name, passage, secrets));
    }
  }
  const auto is_outdated = [&](const Change& change) {
    return origin.has_made(change) && (complete || listed.contains(change.name));
  };
  return replace_changes(origin.owner, caller, is_outdated, std::move(changes));
}

Result<messages::Review::Reply> review_listing(const policy::Entry& entry, const Caller& caller,
                                               const Listing& listing, const ListingPlace& place,
                                               ReviewMemory& memory) {
  const Owner owner = owner_of(entry);
  const auto waiting = TRY(read_changes(owner, caller));
  const Reviewer reviewer(entry, listing, waiting);
  const Variant origin{.client = reviewer.client(),
                       .folder = visible(portable_path(place.workspace, caller))};
  std::vector<Candidate> candidates;
  candidates.reserve(listing.definitions.size());
  for (const auto& definition : listing.definitions) {
    candidates.push_back(candidate_for(definition, place.secrets, origin));
    candidates.back().variant.may_be_cut |= !is_fully_scanned(entry, listing.kind, definition.name);
  }

  bool pins_nothing = false;
  const Result<> updated = update_pins(owner, caller, [&](Pins& pins) -> Result<> {
    if (pins.launches.empty()) return fail("the lock no longer pins {}; start it again", entry.name);
    TRY(reviewer.judge(candidates, pins));
    pins_nothing = std::ranges::count(candidates, Ruling::first_use, &Candidate::ruling) == 0;
    return {};
  });
  // A read-only lock cannot note a new client, but what it pins may still be used.
  if (!(is_read_only_lock(updated) && pins_nothing)) TRY(updated);
  const std::set<std::string> news = compare_with_memory(candidates, listing, memory);
  const bool is_all_news = listing.complete && memory.complete_kinds.insert(listing.kind).second;
  const auto is_from_here = [&](const Change& change) {
    return change.kind == approval_kind(listing.kind) &&
           string_member(change.content, "client") == origin.client &&
           string_member(change.content, "folder") == origin.folder;
  };
  const auto is_outdated = [&](const Change& change) {
    return is_from_here(change) && (is_all_news || news.contains(change.name));
  };
  std::set<std::string> left_waiting;
  std::set<std::string> refused;
  for (const Change& change : waiting) {
    if (change.refused) refused.insert(id_of(change, caller));
    if (is_from_here(change) && !is_outdated(change)) left_waiting.insert(change.name);
  }

  const bool is_of_tools = listing.kind == DefinitionKind::tool;
  if (is_of_tools && listing.complete) memory.late_tools.clear();
  messages::Review::Reply showings;
  std::vector<Change> changes;
  for (const Candidate& candidate : candidates) {
    showings.push_back({.cut = candidate.cut});
    if (is_of_tools) memory.late_tools.erase(candidate.name);
    if (cause_of(candidate.ruling).empty()) continue;
    messages::Showing& showing = showings.back();
    showing.withheld = withholding(entry, caller, listing.kind, candidate);
    showing.awaits_user =
        !is_of_tools || policy::rule_for_tool(entry, candidate.name).mode != policy::Mode::deny;
    if (candidate.ruling == Ruling::too_large || candidate.ruling == Ruling::superseded) continue;

    Change change = change_for(owner, listing.kind, candidate, place.secrets);
    const std::string id = id_of(change, caller);
    showing.awaits_user &= !refused.contains(id);
    showing.is_late_tool = is_of_tools && showing.awaits_user && candidate.ruling == Ruling::added &&
                           change.reasons.empty() &&
                           memory.by_kind_and_name[listing.kind][candidate.name].is_late;
    if (showing.is_late_tool)
      memory.late_tools[candidate.name] = {id, string_member(candidate.variant.definition, "description")};
    if (!left_waiting.contains(candidate.name)) changes.push_back(std::move(change));
  }
  TRY(note_cuts({owner, listing.kind, origin.client, origin.folder}, caller, candidates, listing.complete,
                place.secrets));
  TRY(replace_changes(owner, caller, is_outdated, std::move(changes)));
  return showings;
}

}  // namespace

Result<messages::Review::Reply> review(const policy::Entry& entry, const Caller& caller,
                                       const Listing& listing, const ListingPlace& place,
                                       ReviewMemory& memory) {
  auto showings = review_listing(entry, caller, listing, place, memory);
  // The gate withholds everything until it hears of the pins again.
  if (!showings && store::is_unavailable(showings.error()))
    review_again_after_outage(owner_of(entry), caller);
  return showings;
}

}  // namespace bulkhead::trust

#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tools/clients/record.h"
#include "tools/wrap/origins.h"
#include "tools/wrap/proposal.h"
#include "tools/wrap/readiness.h"

// All that one `wrap` would do, worked out before anything is changed.
namespace bulkhead::wrap {

enum class Step {
  wrap,
  repoint,  // It is wrapped, but by a bulkhead at another path.
  already,
  skip,   // There is nothing to wrap: it is switched off, or no server.
  leave,  // It could not be wrapped.
};

// The program of a portable entry, which each user's client finds in their PATH.
inline constexpr std::string_view kPortableProgram = "bulkhead";

struct Candidate {
  clients::Server server;
  Step step = Step::leave;
  std::string reason;               // For `skip` and `leave`.
  Proposal proposal;                // For `wrap`, named.
  bool in_policy = false;           // The policy has its entry already, perhaps with other grants.
  bool replaces = false;            // The policy has the entry of an earlier try that failed.
  bool may_lack_grants = false;     // It was started in its sandbox, and failed there.
  Readiness readiness;              // Once it is wrapped.
  clients::WrappedServer wrapped;   // For `wrap` and `repoint`.
  Origin earlier;                   // What the last `wrap` took from it, if it keeps that policy entry.
  Origin origin;                    // What this one takes.
  std::vector<policy::Flow> flows;  // Restrictions that it takes over from another entry.
  std::function<void(policy::Entry&)> amendment;  // Set if the policy's entry gets new values.

  bool is_portable = false;  // Its client's entry must work for colleagues too.

  bool changes() const { return step == Step::wrap || step == Step::repoint; }
};

struct FileSurvey {
  clients::ConfigFile file;
  std::string bytes;
  std::string problem;  // Why it cannot be read.
  std::vector<Candidate> candidates;

  std::vector<clients::WrappedServer> changes() const;
};

using Survey = std::vector<FileSurvey>;

struct Request {
  std::vector<clients::ConfigFile> files;
  Strings names;  // Only these servers; all when empty.
  Choices choices;
  bool portable = false;
};

Result<Survey> survey_files(const Request& request, const policy::Policy& policy, const Caller& caller);

// The client's entry that runs a named candidate's entry of the policy.
clients::Rewrite rewrite_for(const Candidate& candidate, const Caller& caller);

// Flows to offer: within one client, from servers that hold only the user's own data to services that the
// user has an account with. Never to the open web, and never for a pair that the policy's flows already
// cover. They lift only the sequence rule: a call that carries private text still asks.
std::vector<policy::Flow> likely_flows(const Survey& survey, const policy::Policy& policy);

// Whether git would show a change of this file to colleagues.
bool is_shared_through_git(const clients::ConfigFile& file);

}  // namespace bulkhead::wrap

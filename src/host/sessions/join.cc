#include "host/sessions/join.h"

#include "host/sessions/session_file.h"
#include "host/sessions/shared_paths.h"

namespace bulkhead::flow {

Result<Participant> join_session(const policy::Entry& entry, const policy::Policy& policy,
                                 const Caller& caller, const Arrival& arrival) {
  Participant participant{
      .session = session_id(caller, arrival.session), .entry = entry, .flows = policy.flows};
  participant.membership = TRY(open_session(caller, participant.session, entry.name));
  participant.profile = profiles::find_profile(entry);
  participant.grants = path_grants(entry, caller, arrival.workspace);
  participant.shared = shared_paths(entry, policy, caller, arrival.workspace);
  // A profile knows whether the account behind a sign-in holds anything private.
  if (arrival.signed_in && !(participant.profile && participant.profile->labels)) participant.also = kPrivate;
  return participant;
}

}  // namespace bulkhead::flow

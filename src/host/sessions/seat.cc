#include "host/sessions/seat.h"

#include "confined/flow/held.h"
#include "confined/flow/sharing.h"
#include "confined/flow/waivers.h"

namespace bulkhead::flow {

Result<Seat> take_seat(const policy::Entry& entry, const policy::Policy& policy, const Caller& caller,
                       const Arrival& arrival) {
  TRY(check_waivers(entry));
  Seat seat{.session = session_id(caller, arrival.session), .entry = entry, .flows = policy.flows};
  seat.membership = TRY(open_session(caller, seat.session, entry.name));
  seat.profile = profiles::find_profile(entry);
  seat.grants = path_grants(entry, caller, arrival.workspace);
  seat.shared = shared_paths(entry, policy, caller, arrival.workspace);
  // A profile knows whether the account behind a sign-in holds anything private.
  if (arrival.signed_in && !(seat.profile && seat.profile->labels)) seat.also = kPrivate;

  const State state = TRY(State::map(seat.membership.file.get()));
  announce(state, seat);
  return seat;
}

Result<> hold_credentials(const Seat& seat, const std::map<std::string, std::string, std::less<>>& values) {
  const State state = TRY(State::map(seat.membership.file.get()));
  for (const auto& [name, value] : values) {
    TRY(hold_credential(state, seat.membership.member, value));
    // "Bearer TOKEN" is as good without its first word.
    if (const auto words = split(value, ' '); words.size() == 2)
      TRY(hold_credential(state, seat.membership.member, words[1]));
  }
  return {};
}

}  // namespace bulkhead::flow

#pragma once

#include <map>
#include <string>

#include "model/policy/policy.h"
#include "tools/clients/configured_server.h"

// From a client's entry to the policy entry that would stand in for it. Nothing here changes anything.
namespace bulkhead::wrap {

using Variables = std::map<std::string, std::string>;

struct Choices {
  bool display = false;  // Browsers may open a window.
};

struct Proposal {
  policy::Entry entry;  // Not named yet. The `from` of each secret in `tokens` is still empty.
  Variables tokens;     // By secret: values that were written in the client's file.
  std::string profile;

  // What stays in the client's file, for the client to expand.
  Variables client_env;
  Strings inherited;
  std::string workspace_argument;

  // For starting it without the client.
  Variables trial_env;
  Strings unknown;  // Placeholders whose values only the client has.

  std::string checkout;  // The repository that its code lies in, if that looks like the user's own.
  Strings notes;
  Strings warnings;
};

// The error says why the entry has to stay as it is.
Result<Proposal> propose(const clients::ConfigFile& file, const clients::Server& server, const Caller& caller,
                         const Choices& choices);

// Names the entry, and with it the places of its tokens in the secret store.
void name_proposal(Proposal& proposal, const std::string& name);

std::string stored_name(const Proposal& proposal, std::string_view secret);

}  // namespace bulkhead::wrap

#pragma once

#include <string>

#include "host/state/state_settings.h"
#include "lib/base/environment.h"
#include "lib/http/listener.h"
#include "model/policy/policy.h"
#include "model/policy/serve_settings.h"

namespace bulkhead::serve {

// From the command line; each overrides the policy unless it is empty.
struct Flags {
  std::string listen;
  std::string url;
  std::string metrics;
  std::string tls_certificate;
  std::string tls_key;
  std::string token_file;
  std::string link;
  bool no_auth = false;
  const state::Settings* shared = nullptr;  // Null with local state.
  Strings servers;
};

// The policy with the flags applied. make_setup() refuses combinations that would weaken authentication.
struct Setup {
  policy::ServeSettings settings;  // With absolute paths.
  Strings servers;
  std::string token_file;    // Empty with OAuth or --no-auth.
  bool makes_token = false;  // The user named no token file, so bulkhead keeps one of its own.
  const state::Settings* shared = nullptr;
  std::string link;  // With `shared`: the address on which the other replicas reach this one.

  Strings private_files() const;  // No sandbox may see them.
  std::string origin(const http::ListenAddress& bound) const;
};

Result<Setup> make_setup(const policy::Policy& policy, const Flags& flags, const Caller& caller);

// The SHA-256 digest of the token. With `makes_token`, a missing token file is created first.
Result<std::string> read_token_digest(const Setup& setup);

// The client secret of [auth.introspection]; empty without that table.
Result<std::string> read_introspection_secret(const Setup& setup, const Environment& environment);

// Empties the variable that holds it in this process, so that no gate or sandbox started from here has it.
void forget_introspection_secret(const Setup& setup, const Environment& environment);

}  // namespace bulkhead::serve

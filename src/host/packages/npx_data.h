#pragma once

#include "lib/base/environment.h"
#include "lib/base/text.h"
#include "model/policy/policy.h"

// Data that a server keeps beside its code, as it moves between npx's own cache and bulkhead.
// Both return the files that they wrote, and do nothing for an entry that is not run by npx.
// Neither loses a byte: the source stays, and a different file that is in the way is kept under a new name.
// Both say on stderr where the other copy is. `wrap` never replaces what the protected server has written.
namespace bulkhead::packages {

// For `wrap`: copies in what the server wrote beside its code while npx ran it.
Result<Strings> adopt_npx_data(const policy::Entry& entry, const Caller& caller);

// For `unwrap`: copies back. It never copies what Node could load as code. If npx's cache no longer has
// the package, the error says where the data is.
Result<Strings> return_npx_data(const policy::Entry& entry, const Caller& caller);

}  // namespace bulkhead::packages

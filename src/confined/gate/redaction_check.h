#pragma once

#include <memory>

#include "confined/flow/held.h"
#include "confined/gate/check.h"

namespace bulkhead::gate {

// For the server's messages and stderr: puts a mark in place of each credential that bulkhead holds for any
// server of the session. It comes before the checks that quote a server's text.
std::unique_ptr<Check> make_redaction_check(flow::HeldCredentials& held);

}  // namespace bulkhead::gate

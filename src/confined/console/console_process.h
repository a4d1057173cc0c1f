#pragma once

#include <string>

#include "lib/base/result.h"
#include "lib/http/listener.h"
#include "lib/ipc/channel.h"

// The confined process of `bulkhead console`: it speaks HTTP, and serves the embedded page.
namespace bulkhead::console {

// Runs until it is killed. It turns each call of the API into a ConsoleRequest
// (model/messages/console_messages.h). `read_only_reason`, if set, is the response to every answer.
Result<> run_http_process(http::Listener listener, const ipc::Channel& console,
                          const std::string& read_only_reason);

}  // namespace bulkhead::console

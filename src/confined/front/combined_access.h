#pragma once

#include <memory>

#include "confined/front/refusal.h"
#include "confined/front/reply_stream.h"
#include "confined/multiplexer/multiplexer.h"

// The access rules at /mcp. They are those of /mcp/NAME, applied to the names that the servers know.
namespace bulkhead::serve {

// It keeps shortened names in `records`, which must outlive it.
multiplexer::Renaming make_renaming(const multiplexer::CombinedNames& names, UserRecords& records);

// What a message asks, and of which entry. Of several needs, it is one that `permit` does not meet.
Checked<Need> combined_need_of(const mcp::Message& message, const multiplexer::Renaming& renaming,
                               const Permit& permit);

multiplexer::Caller make_caller(const multiplexer::CombinedNames& names, const Permit& permit);

}  // namespace bulkhead::serve

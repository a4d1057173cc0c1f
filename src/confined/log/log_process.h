#pragma once

#include <cstddef>
#include <string_view>

#include "lib/base/result.h"
#include "lib/ipc/channel.h"
#include "model/journal/journal_record.h"

// The confined process that parses the journal's lines. Gates wrote them, and a gate may have been taken
// over.
namespace bulkhead::journal {

// Answers each LogRequest (model/messages/log_messages.h) until the channel closes. A search keeps the newest
// `limit` records, among those whose cursor is below `before` if that is given.
Result<> run_log_parser(const ipc::Channel& reader, const Filter& filter, size_t limit,
                        std::string_view before);

}  // namespace bulkhead::journal

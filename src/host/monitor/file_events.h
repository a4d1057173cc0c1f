#pragma once

#include <string>
#include <vector>

#include "model/broker/file_report.h"
#include "model/messages/file_messages.h"

// Puts what a file broker reports into words.
namespace bulkhead::monitor {

// The events for the report's refusals and sealed changes. `ids` are those of `report.sealed`, and
// `policy_for_fix` is as PolicySnapshot has it.
std::vector<messages::FileEvent> file_events(const broker::FileReport& report, const Strings& ids,
                                             const plan::Protection& protection,
                                             const std::string& policy_for_fix);

// Which protected files git believes it has updated, and the commands that show and update them. There is one
// event for each work tree, or more where one command line could not hold its files.
std::vector<Event> unfinished_checkout(const std::vector<broker::FileRefusal>& skipped,
                                       const plan::Protection& protection, const std::string& policy_for_fix);

}  // namespace bulkhead::monitor

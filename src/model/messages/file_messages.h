#pragma once

#include <string>
#include <vector>

#include "lib/changes/change_summary.h"
#include "model/events/event.h"

// What a gate and its monitor say to each other about a sandbox's files. See monitor_messages.h.
namespace bulkhead::messages {

// Something that a file broker refused or recorded. Each goes into the journal.
struct FileEvent {
  enum class Telling {
    never,
    if_relevant,  // Programs try it in passing, so it is told only where it may be why a call went wrong.
    always,
    at_any_cost,  // The server was misled, so its report of success must not stand alone.
  };
  friend constexpr auto spellings(Telling /*any*/) {
    return std::to_array<std::string_view>({"never", "if-relevant", "always", "at-any-cost"});
  }

  Event event;
  Telling telling = Telling::never;
  std::vector<changes::Cause> causes;  // Known only for recorded changes.
};

// The monitor has file events that the gate has not fetched.
struct FilesSeen {};

struct FileNews {
  std::vector<FileEvent> events;
  bool has_doubt = false;  // As AttemptsSeen, which would come after the call's answer.
};

struct FetchFileNews {
  using Reply = FileNews;
  bool catches_up = false;  // The brokers first seal their changes, and hand over all that they have.
};

}  // namespace bulkhead::messages

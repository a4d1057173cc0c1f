#pragma once

#include <optional>
#include <string>
#include <variant>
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
    at_any_cost,  // The server was misled about a part of its work, so its report must not stand alone.
    as_failure,   // Its report of success is untrue.
  };
  friend constexpr auto spellings(Telling /*any*/) {
    return std::to_array<std::string_view>({"never", "if-relevant", "always", "at-any-cost", "as-failure"});
  }

  Event event;
  Telling telling = Telling::never;
  std::vector<changes::Cause> causes;  // Known only for recorded changes.
};

// The monitor has file events that the gate has not fetched.
struct FilesSeen {};

struct FileNews {
  std::vector<FileEvent> events;
  bool has_doubt = false;        // As AttemptsSeen, which would come after the call's answer.
  bool has_held_writes = false;  // New ones, for OfferWrites.
};

struct FetchFileNews {
  using Reply = FileNews;
  bool catches_up = false;  // The brokers first seal their changes, and hand over all that they have.
};

struct WriteQuestion {
  std::string id;    // Empty if the user cannot be asked.
  std::string text;  // With all that would be written. Empty if that is too much for a client's form.
  Event not_made;    // What to say while there is no answer.
  std::vector<Event> unfinished_checkout;  // What to add, unless the writes are made.
};

// Files one question about the writes to protected files that have been held so far. The reply is empty if
// they would change nothing.
struct OfferWrites {
  using Reply = std::optional<WriteQuestion>;
  changes::Cause call;

  bool within_bounds() const { return call.tool.size() <= 200; }
};

// The user's answer through the client.
struct AnswerWrites {
  using Reply = bool;  // Whether a WritesAnswered follows, as it does for an answer given anywhere else.
  std::string id;
  bool is_yes = false;
};

struct WritesAnswered {
  std::string id;
  Event outcome;  // Its verdict is `allow` only if all the writes were made.
};

}  // namespace bulkhead::messages

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "lib/base/fd.h"
#include "lib/base/text.h"
#include "lib/json/json.h"
#include "model/events/event.h"
#include "model/messages/inquiry.h"
#include "model/pins/definition_kind.h"

// All that a gate and its monitor say to each other. The gate makes requests on one channel, and waits for a
// Result<Reply> if the request has a Reply. The monitor sends news on a second channel.
namespace bulkhead::messages {

// The ends of one started server: a sandbox, a container or a URL's bridge.
struct Worker {
  int64_t number = 0;
  Fd input;  // Its stdin.
  Fd output;
  Fd errors;
  Fd events;  // Packets of Event from its egress or bridge. Closed if it has neither.
};

struct StartWorker {
  using Reply = Worker;
  std::string tool;  // Whose narrower grants it gets. Empty for the server's.
};

struct StopWorker {
  int64_t number = 0;
  bool at_once = false;
};

struct ListedDefinition {
  std::string name;  // Empty for instructions.
  // What the gate parsed and checked, in the form that is pinned (confined/gate/pinned_form.h).
  Json pinned;
  std::vector<Event> findings;  // Those that withhold it until a person approves it.
};

// Asks whether these are the definitions that were approved.
struct Review {
  // For each definition, why it is withheld, if it is.
  using Reply = std::vector<std::optional<Event>>;
  DefinitionKind kind = DefinitionKind::tool;
  std::string client;  // The client's name and the sorted names of its capabilities; no version.
  std::vector<ListedDefinition> definitions;
  // All pages are here. The first complete listing of a kind ends first use for that kind and client, so the
  // gate sends one even when the server has no instructions, prompts or tools.
  bool complete = true;
};

// Leaves a question for the terminal or the console.
struct FileQuestion {
  using Reply = std::string;  // The ID for `bulkhead approve`.
  Inquiry inquiry;
};

// Looks for a stored yes, and uses it up if it was for once.
struct TakeAnswer {
  using Reply = std::optional<Scope>;
  Inquiry inquiry;
};

// Stores a yes that the user gave through the client.
struct RememberAnswer {
  using Reply = std::monostate;
  Inquiry inquiry;
  bool always = false;  // Otherwise it is for the session.
};

// Resolves a path for an `under` rule, since the gate can open nothing.
struct LiesUnder {
  using Reply = bool;
  std::string path;
  Strings folders;  // As the rule writes them.
};

struct NotifyUser {
  Event event;
};

// Lets the monitor do its periodic checks without a timer, which would wake an idle machine.
struct ReportUse {};

using Request = std::variant<StartWorker, StopWorker, Review, FileQuestion, TakeAnswer, RememberAnswer,
                             LiesUnder, NotifyUser, ReportUse>;

template <typename T>
concept HasReply = requires { typename T::Reply; };

struct LockChanged {};

struct WorkerEnded {
  int64_t number = 0;
  std::string how;  // For people: "exited with code 1".
};

// An Event is one that the monitor noticed, for the gate to record.
using News = std::variant<LockChanged, WorkerEnded, Event>;

}  // namespace bulkhead::messages

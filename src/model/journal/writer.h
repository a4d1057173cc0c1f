#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "lib/json/document.h"
#include "lib/json/json.h"
#include "model/events/event.h"
#include "model/journal/chain.h"

namespace bulkhead::journal {

inline constexpr size_t kLongestValues = 16 << 10;  // Of Context::values, as JSON.

// Adds a member to an open JSON object, unless its text is empty.
void append_field(std::string& line, std::string_view key, std::string_view text);

// On whose behalf a call was made, and as part of what.
struct Origin {
  std::string user;  // Under `serve`.
  std::string trace;
  int64_t hops = 0;
  std::string client;  // If the request itself names one.
  std::string span;    // If the front of `serve` has named one for it.
  bool operator==(const Origin&) const = default;
};

// Where a launch took place. Its first record has this.
struct Place {
  std::string policy_file;
  std::string workspace;
};

// The name of each argument, with its type and size, as a record has them.
using ArgumentShapes = std::vector<std::pair<std::string, std::string>>;
ArgumentShapes shapes_of(json::Value arguments);

// How a request ended. Its record is what becomes a span.
struct Ending {
  std::string request;  // The JSON-RPC id.
  std::string error;    // A JSON-RPC error code, one of the words below, or empty.
  std::string parent;   // The caller's span.
  std::string protocol;

  static constexpr std::string_view kToolError = "tool_error";
  static constexpr std::string_view kRefused = "refused";
  static constexpr std::string_view kCancelled = "cancelled";
};

// What a record is tied to. All of it is optional.
struct Context {
  uint64_t call = 0;  // Numbers the launch's calls from 1.
  std::string_view tool;
  json::Value arguments;                            // Only names, types and sizes are written.
  const ArgumentShapes* argument_shapes = nullptr;  // In their place, for a writer that may not parse them.
  const Json* values = nullptr;                     // The arguments, redacted.
  const Ending* ending = nullptr;
  int64_t microseconds = 0;  // How long the request or the launch took.
  const Origin* origin = nullptr;
  const Place* place = nullptr;
  std::string_view policy_for_fix;  // See fix_text.
};

// In memory that the gate shares with the monitor, since the gate learns it and both write records. It need
// not end in a zero.
using ClientName = std::array<char, 64>;
void set_client_name(ClientName& target, std::string_view name);

struct ChainAccess {
  Hmac key;
  std::shared_ptr<Head> head;
  std::string launch_members;  // JSON text that every record repeats.
  uint64_t segment_limit = 0;
  std::shared_ptr<ClientName> client;
  bool names_user = false;  // `launch_members` has the user.
};

// The files of a chain. The monitor has them; a confined process borrows one at a time.
class Storage {
 public:
  virtual ~Storage() = default;
  // At an offset, so that the next record replaces what a full disk left of this one.
  virtual Result<> write(std::string_view line, uint64_t offset) = 0;
  // Begins a new segment, and moves the head's offset to its start.
  virtual Result<> make_room() = 0;
  virtual Result<> sync_soon() = 0;
};

// Appends to one launch's chain.
class Writer {
 public:
  Writer(ChainAccess chain, std::unique_ptr<Storage> storage)
      : chain_(std::move(chain)), storage_(std::move(storage)) {}

  // The record is in the file when this returns. On failure the message says why, the call must be
  // refused, and a later append may succeed.
  Result<> append(const Event& event, const Context& context = {});

  // For the records whose Origin names none.
  void name_client(std::string_view name) { set_client_name(*chain_.client, name); }

 private:
  void compose(const Position& position, const Event& event, const Context& context);
  Result<> mark_dirty();

  ChainAccess chain_;
  std::unique_ptr<Storage> storage_;
  std::string line_;
  int64_t formatted_time_ = 0;
  std::string time_text_;
};

}  // namespace bulkhead::journal

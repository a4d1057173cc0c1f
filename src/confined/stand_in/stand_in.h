#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "confined/stand_in/stand_in_process.h"
#include "model/mcp/era_bridge.h"

namespace bulkhead::stand_in {

// The stand-in's session, with no I/O. It is a server of the legacy era; the front translates for modern
// clients.
class StandIn {
 public:
  StandIn(Invitation invitation, mcp::BridgeSinks sinks);

  void from_client(std::string line);
  void from_gate(std::string line);
  void hand_over();  // There is a gate now.
  void advance(std::chrono::seconds elapsed);
  bool is_transparent() const { return phase_ == Phase::relaying && bridge_.is_transparent(); }

 private:
  enum class Phase { standing_in, opening, relaying };

  void answer(mcp::Message request);
  void invite(const mcp::Message& call);
  bool take_own(const mcp::Message& message);
  void to_bridge(std::string json);
  void deliver_translated();
  void finish_opening(const mcp::Message& answer);
  std::string instruction() const;
  void answer_call(std::string_view id, std::string_view text, bool is_error) const;

  Invitation invitation_;
  mcp::BridgeSinks sinks_;
  mcp::EraBridge bridge_;
  Strings translated_;  // Held until the bridge has returned.
  Phase phase_ = Phase::standing_in;
  std::optional<mcp::Message> initialize_;
  Strings waiting_;                           // What the client sent while the real session was opening.
  std::map<std::string, std::string> asked_;  // The id of the call behind each open elicitation, by its id.
  Strings accepted_;                          // The elicitations whose page the user agreed to open.
  int64_t elicitations_ = 0;
};

}  // namespace bulkhead::stand_in

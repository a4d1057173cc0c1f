#pragma once

#include <string>
#include <string_view>

#include "model/mcp/eras.h"
#include "model/mcp/message.h"

// A client's side of opening a session, in either era. It does no I/O and reads no clock. Ids, params and
// messages are JSON text, without a line end.
namespace bulkhead::mcp {

// What a client says of itself.
struct ClientDescription {
  std::string info;  // Such as {"name":"bulkhead","version":"1"}. In the modern era it may be left empty.
  std::string capabilities = "{}";
};

// The params of `initialize`. `more` follows the usual members.
std::string initialize_params(const ClientDescription& client, std::string_view version = kLastLegacyVersion,
                              const Members& more = {});

// The members that every modern request's _meta needs.
Members modern_meta(const ClientDescription& client);

// The params of `server/discover`. `more_meta` follows modern_meta(client).
std::string discover_params(const ClientDescription& client, const Members& more_meta = {});

// To open a second session like a client's own, pass the params of that client's `initialize`.
std::string make_initialize(std::string_view id, std::string_view params);
std::string make_discover(std::string_view id, std::string_view params);

// A client sends this once `initialize` has a result, and before any other request. Empty `params` are
// left out.
std::string make_initialized(std::string_view params = "");

// Finds a server's era: it tries one era's opening request, and the other's if that fails. The owner sends
// the requests, reports what came of them, and does what each returned Step says.
class Handshake {
 public:
  enum class Step {
    keep_waiting,
    send_initialize,
    send_discover,
    restart_server,  // Start the server again, then call restarted(). Only after allow_restart().
    opened_legacy,   // `initialize` has a result. The server now expects make_initialized().
    opened_modern,
    failed,           // The answer that was just reported is the error to show.
    failed_as_first,  // The error to show is the one that `initialize` got before.
  };

  enum class Fallback {
    // Only the server's own refusal leads to the other era, and a modern server must name our revision.
    on_refusal,
    // So does silence after `initialize`, or an error of bulkhead's own; and any result opens the session.
    on_any_failure,
  };

  explicit Handshake(Era first, Fallback fallback = Fallback::on_refusal)
      : first_(first), fallback_(fallback) {}

  Step start();  // Also after a failure, to try again.
  Step on_initialize_answer(const Message& answer);
  Step on_discover_answer(const Message& answer);
  Step on_silence();  // The owner has waited long enough for an answer to the last request.

  // Some legacy servers exit on a request that precedes `initialize`, and their gate then refuses that too.
  // An owner that can start the server again says so first, and gets restart_server at most once.
  void allow_restart() { may_restart_ = true; }
  bool needs_restart() const { return phase_ == Phase::restarting; }
  Step restarted() { return enter(Phase::initializing, Step::send_initialize); }

  bool is_idle() const { return phase_ == Phase::idle; }  // Not started, or failed.
  bool is_open() const { return phase_ == Phase::open; }

 private:
  enum class Phase { idle, discovering, restarting, initializing, open };

  Step enter(Phase phase, Step step) {
    phase_ = phase;
    return step;
  }
  Step after_failed_initialize();
  Step after_failed_discover();

  Era first_;
  Fallback fallback_;
  Phase phase_ = Phase::idle;
  bool discovered_late_ = false;
  bool may_restart_ = false;
};

}  // namespace bulkhead::mcp

#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "confined/gate/call_refusals.h"

namespace bulkhead::gate {

// Ties what a sandbox did to files, and was refused, to the calls that were under way. It keeps those on the
// board that the file brokers read, journals the brokers' events, and has the lines for each call's result.
class CallFiles {
 public:
  struct Parts {
    MonitorPort& monitor;
    Reporter& reporter;
    CallRefusals& refusals;
  };

  struct Lines {
    Strings lines;
    messages::FileEvent::Telling telling = messages::FileEvent::Telling::never;  // That of the weightiest.
  };

  explicit CallFiles(const Parts& parts) : parts_(parts) {}

  // Before the call is forwarded. One that becomes a task is under way until that ends.
  void begin(const Exchange& call, bool claims_to_only_read);
  // Before any answer of the server's is handled. `ended` is the call that it ends, or 0.
  void take_answer(uint64_t ended);
  // The server has ended.
  void end_all();
  // Before any exchange is closed. What its answer did not carry waits for the next result.
  void forget(const Exchange& exchange);

  // See messages::FilesSeen. During a call they wait for the next answer, so that they come in one piece.
  void note_news();

  bool is_under_way(uint64_t call) const { return under_way_.contains(call); }

  // Whether a write has been held that this call may have made, and that nobody has been asked about.
  bool may_have_written(uint64_t call) const { return writers_.contains(call); }
  // Whether there is such a write, and all those calls have been closed.
  bool has_orphaned_writes() const { return has_held_writes_ && writers_.empty(); }
  std::set<uint64_t> take_writers();

  // Empty while the call is under way.
  Lines take_lines(const Exchange& call, const CallOutcome& outcome);

 private:
  struct UnderWay {
    std::string tool;
    journal::Origin origin;
    bool claims_to_only_read = false;
  };

  std::vector<changes::Cause> latest_calls() const;  // As many as the board takes.
  void post() { parts_.monitor.post_calls(latest_calls()); }
  void catch_up();
  void take(const messages::FileNews& news);
  void record(const messages::FileEvent& file);
  void record(const messages::FileEvent& file, uint64_t call, std::string_view tool);
  void keep_for(uint64_t call, messages::FileEvent file);
  void note_held_writes();
  void pass_on(uint64_t call);

  Parts parts_;
  std::map<uint64_t, UnderWay> under_way_;  // By number, as are the next.
  std::map<uint64_t, std::vector<messages::FileEvent>> untold_;
  std::set<uint64_t> writers_;
  bool has_held_writes_ = false;
  bool has_unfetched_news_ = false;
  std::set<std::string> recorded_routines_;
};

}  // namespace bulkhead::gate

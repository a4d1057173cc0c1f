#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "lib/base/outbox.h"
#include "model/mcp/era_bridge.h"
#include "model/mcp/lines.h"
#include "tools/probe/mock_network.h"
#include "tools/probe/probe_sandbox.h"

namespace bulkhead::probe {

// One run of the server on its stage, and a record of all that it does meanwhile.
class Subject {
 public:
  static Result<std::unique_ptr<Subject>> start(Stage& stage, const Environment& environment);

  struct Parts {
    std::unique_ptr<EventLoop> loop;
    sandbox::Confined sandbox;
    StandIn stand_in;
    Fd input;
    Fd output;
    Fd errors;
  };
  Subject(Stage& stage, Parts parts);

  // The whole answer, whether a result or an error. It fails if none comes.
  Result<Json> request(std::string_view method, const Json& params, std::chrono::seconds patience);
  void notify(std::string_view method, const Json& params);

  // Waits until the server has been idle for `quiet`, and returns all that it did since the last time.
  Observation observe(std::chrono::milliseconds quiet);

  bool ended() const { return ended_; }

 private:
  void watch(int fd, std::function<bool()> take);
  bool read_stream(int fd, std::string& record, bool is_protocol);
  bool take_attempts();
  bool take_contact();
  void take_message(std::string text);
  void read_written_files();

  Stage& stage_;
  Parts parts_;
  Outbox outbox_;
  mcp::EraBridge eras_;
  mcp::LineSplitter lines_;
  std::vector<std::unique_ptr<Watch>> watches_;

  Observation seen_;
  size_t recorded_bytes_ = 0;
  std::string last_log_;
  Fd sandbox_root_;
  std::set<std::string> written_;
  Clock::time_point last_activity_;
  int64_t awaited_id_ = 0;
  std::optional<Json> answer_;
  bool ended_ = false;
};

}  // namespace bulkhead::probe

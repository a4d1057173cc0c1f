#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "confined/prober/observation.h"
#include "confined/prober/parent_link.h"
#include "lib/base/outbox.h"
#include "model/mcp/era_bridge.h"
#include "model/mcp/lines.h"

namespace bulkhead::probe {

// A client for one run of the server, which also records all that the server does meanwhile.
class ProbedServer {
 public:
  ProbedServer(EventLoop& loop, ParentLink& parent, ServerEnds ends);

  // The whole answer, whether a result or an error. It fails if none comes. `params` is JSON text.
  Result<Json> request(mcp::Method method, std::string_view params, std::chrono::seconds patience);
  void send(std::string message);

  // Waits until the server has been idle for `quiet`, and returns all that it did since the last time.
  Observation observe(std::chrono::milliseconds quiet);

  bool ended() const { return ended_; }

 private:
  void watch(int fd, std::function<bool()> take);
  bool read_stream(int fd, std::string& record, bool is_protocol);
  bool take_activity();
  bool take_network_report();
  void name_connections();
  std::string host_at(const std::string& address) const;
  void take_message(std::string text);

  EventLoop& loop_;
  ParentLink& parent_;
  Fd output_;
  Fd errors_;
  ipc::Channel network_;
  Outbox outbox_;
  mcp::EraBridge eras_;
  mcp::LineSplitter lines_;
  std::vector<std::unique_ptr<Watch>> watches_;

  Observation seen_;
  size_t contact_bytes_ = 0;
  std::map<std::string, std::string> hosts_;  // By the address that the mock network gave each.
  std::string last_log_;
  bool was_active_ = false;
  int64_t awaited_id_ = 0;
  std::optional<Json> answer_;
  bool ended_ = false;
};

}  // namespace bulkhead::probe

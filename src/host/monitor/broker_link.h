#pragma once

#include <functional>
#include <memory>

#include "confined/broker/broker_process.h"
#include "host/changes/change_store.h"
#include "host/monitor/lone_files.h"
#include "lib/base/event_loop.h"
#include "lib/sandbox/launch.h"
#include "model/broker/broker_messages.h"

namespace bulkhead::monitor {

// The monitor's end of one sandbox's file broker. The broker ends by itself once that sandbox has.
class BrokerLink {
 public:
  // `ids` has one for each sealed set of changes.
  using OnReport = std::function<void(const broker::Report& report, const Strings& ids)>;

  // `recording` may be null, and `board` negative.
  static Result<std::unique_ptr<BrokerLink>> start(sandbox::Confined& sandbox,
                                                   std::shared_ptr<const sandbox::Plan> plan,
                                                   broker::Briefing briefing,
                                                   std::unique_ptr<changes::Recording> recording,
                                                   const Folders& folders, int board);

  // The sandbox is killed if its broker fails, since it could open no file any more.
  void attend(EventLoop& loop, const sandbox::Confined& sandbox, OnReport on_report);

  void catch_up();
  void resume(uint64_t call) const;

 private:
  // False once there will be no more.
  bool take_report();

  std::unique_ptr<changes::Recording> recording_;
  LoneFiles lone_files_;
  Process process_;
  ipc::Channel channel_;
  const sandbox::Confined* sandbox_ = nullptr;
  OnReport on_report_;
  Watch watch_;
  int unanswered_ = 0;  // Requests to catch up.
  bool has_ended_ = false;
};

}  // namespace bulkhead::monitor

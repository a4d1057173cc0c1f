#pragma once

#include <deque>
#include <functional>
#include <map>
#include <vector>

#include "host/monitor/live_policy.h"
#include "model/broker/file_report.h"
#include "model/messages/file_messages.h"

namespace bulkhead::monitor {

// What the file brokers of one gate have reported, until the gate fetches it. The gate fetches rather than
// is sent it, so that none is still on its way when a call's answer goes out, or when the gate ends.
class FileReports {
 public:
  // `on_news` is called once between two fetches.
  FileReports(const LivePolicy& policy, std::function<void()> on_news)
      : policy_(policy), on_news_(std::move(on_news)) {}

  void take(const broker::FileReport& report, const Strings& ids);

  // `catch_up` may cause further reports, which are included.
  messages::FileNews fetch(const std::function<void()>& catch_up = {});

  // The latest held write to each path.
  std::vector<broker::HeldWrite> take_held();

  // Whether this explanation of a call repeats what a broker has refused since `start`.
  bool has_told(const Event& explanation, Clock::time_point start) const;

 private:
  struct Refused {
    Event event;
    Clock::time_point time;
  };

  void hold(const broker::HeldWrite& write);

  const LivePolicy& policy_;
  std::function<void()> on_news_;
  bool is_announced_ = false;
  messages::FileNews news_;
  std::map<std::string, broker::HeldWrite> held_;
  std::vector<broker::FileRefusal> skipped_;  // One checkout can span several reports.
  std::deque<Refused> refused_;
};

}  // namespace bulkhead::monitor

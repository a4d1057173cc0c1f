#pragma once

#include <set>
#include <string>

#include "confined/gate/log_relay.h"
#include "confined/gate/monitor_link.h"
#include "model/journal/writer.h"

namespace bulkhead::gate {

// Where the gate's decisions go: the journal, stderr, the user, and the next tool result.
class Reporter {
 public:
  Reporter(EventLoop& loop, journal::Writer journal, MonitorLink& monitor)
      : journal_(std::move(journal)), monitor_(monitor), log_(loop) {}

  // What is allowed may go on only if this succeeds.
  Result<> record(const Event& event, const journal::Context& context = {});

  // For a refusal that its caller gets to read.
  void refused(const Event& event, const journal::Context& context = {});

  // For what nobody would otherwise see. The user hears of each thing once.
  void tell_user(const Event& event, const journal::Context& context = {});
  void tell_model(const std::string& line);

  // Both. The model learns only the rule, since the reason may quote text that is withheld.
  void warn(const Event& event, const journal::Context& context = {});

  // From outside the gate: egress, the URL bridge, the watcher of protected files.
  void observed(const Event& event, const journal::Context& context);

  void log(std::string_view line) { log_.write_line(line); }

  // The lines due in a tool result. A failed one also gets the connections refused since the last failure.
  std::string take_lines(bool call_failed);

 private:
  bool is_news(const Event& event);

  journal::Writer journal_;
  MonitorLink& monitor_;
  LogRelay log_;
  Clock::time_point minute_end_;
  size_t complaints_this_minute_ = 0;
  std::set<std::string> told_;
  Strings lines_;
  Strings warning_rules_;
  Strings refused_connections_;
};

}  // namespace bulkhead::gate

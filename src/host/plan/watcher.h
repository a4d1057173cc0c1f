#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "lib/base/fd.h"
#include "model/events/event.h"
#include "model/protection/protection.h"

namespace bulkhead::plan {

// Where no file broker can run, this notices some of what mounts cannot prevent: a protected file that
// appears, or is replaced or changed, in the shallowest folders of a writable grant. It cannot tell who did
// it, and never undoes it. For the monitor.
class Watcher {
 public:
  static Result<Watcher> start(Protection protection);

  int fd() const { return inotify_.get(); }  // Negative if there is nothing to watch.

  // Never waits. Call it when fd() is readable, and once more when the sandbox has ended.
  std::vector<Event> take_events();

 private:
  explicit Watcher(Protection protection) : protection_(std::move(protection)) {}
  void watch(const std::string& folder);
  void watch_tree(const std::string& folder, bool is_new);
  void handle(const std::string& path, uint32_t change);
  bool notice(const std::string& path, bool is_new);
  void warn_of_unlistable(const std::string& folder);
  void warn_once(const std::string& subject, const std::string& reason);

  Protection protection_;
  Fd inotify_;
  std::map<int, std::string> folders_;
  std::set<std::string> exposed_;  // Protected, and under no mount.
  std::set<std::string> hidden_;   // In read-only grants.
  std::map<std::string, uint64_t> changes_;
  std::vector<Event> events_;
};

}  // namespace bulkhead::plan

#pragma once

#include <functional>
#include <memory>
#include <string>
#include <unordered_map>

#include "confined/front/backend.h"

namespace bulkhead::serve {

using Launcher = std::function<Result<GatePipes>(const std::string& server, const std::string& user)>;

// Every running backend. Each is found only by its own user and server.
class Pool {
 public:
  Pool(EventLoop& loop, const policy::ServeLimits& limits, Metrics& metrics, Launcher launcher)
      : loop_(loop), limits_(limits), metrics_(metrics), launcher_(std::move(launcher)) {}

  Backend* find_session(const Admission& admission, std::string_view session) const;
  Checked<Backend*> new_session(const Admission& admission);
  Checked<Backend*> shared_backend(const Admission& admission);  // For modern requests.

  void end_listening();
  void end_all(std::string_view why);

 private:
  Backend* find(const Backend::Owner& owner) const;
  Checked<Backend*> start(const Backend::Owner& owner);
  Checked<> make_room(const std::string& user);
  void tick();

  EventLoop& loop_;
  const policy::ServeLimits& limits_;
  Metrics& metrics_;
  Launcher launcher_;
  std::unordered_map<std::string, std::shared_ptr<Backend>> backends_;
  Timer next_tick_;
};

}  // namespace bulkhead::serve

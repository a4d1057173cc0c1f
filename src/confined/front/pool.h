#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>

#include "confined/front/backend.h"

namespace bulkhead::serve {

// The backends in this process. Each is found only by its own user and endpoint. A session that is not here
// is taken up from its user's records.
class Pool {
 public:
  Pool(EventLoop& loop, const policy::ServeSettings& settings, const Strings& servers, Metrics& metrics,
       Launcher launcher);

  // Is told of the refusals that come after a request was taken.
  void on_refusal(std::function<void(const Admission&, const Refusal&)> record);

  const multiplexer::CombinedNames& names() const { return services_.names; }

  Backend* find_session(const std::shared_ptr<const Admission>& admission, std::string_view session);
  Checked<Backend*> new_session(const Admission& admission);
  Backend& shared_backend(const Admission& admission);  // For modern requests.

  // Listening streams do not count. Messages that wait for the user's records to be stored do.
  bool has_open_calls(const std::string& user) const;
  bool has_sandbox(const std::string& user) const { return services_.links.slots.has_sandbox(user); }

  // Stops the user's sandboxes, fails their open calls and ends their listening streams. Their records are
  // left as they are, and are let go of once the current callbacks have returned.
  void release(const std::string& user, std::string_view why);

  void end_listening();
  void end_all(std::string_view why);

 private:
  using Backends = std::unordered_map<std::string, std::shared_ptr<Backend>>;  // By scope.

  Backend* find(const std::string& user, const std::string& scope) const;
  Backend& add(const Admission& admission, std::string session);
  Checked<> make_room_for_session(const Admission& admission);
  void tick();

  BackendServices services_;
  std::unordered_map<std::string, Backends> users_;
  Timer next_tick_;
};

}  // namespace bulkhead::serve

#include "confined/front/pool.h"

#include <algorithm>
#include <chrono>
#include <utility>

namespace bulkhead::serve {

Pool::Pool(EventLoop& loop, const policy::ServeSettings& settings, const Strings& servers, Metrics& metrics,
           Launcher launcher)
    : services_{.links = {loop, settings.limits, metrics, std::move(launcher)},
                .settings = settings,
                .names = multiplexer::CombinedNames(servers)} {}

void Pool::on_refusal(std::function<void(const Admission&, const Refusal&)> record) {
  services_.record = std::move(record);
}

Backend* Pool::find(const std::string& user, const std::string& scope) const {
  const auto backends = users_.find(user);
  if (backends == users_.end()) return nullptr;
  const auto found = backends->second.find(scope);
  return found == backends->second.end() || found->second->ended() ? nullptr : found->second.get();
}

Backend& Pool::add(const Admission& admission, std::string session) {
  const std::string& user = admission.identity->user;
  const auto backend = std::make_shared<Backend>(
      services_, Backend::Owner{user, admission.server, std::move(session)}, admission.records);
  users_[user][backend->scope()] = backend;
  if (!next_tick_.pending())
    next_tick_ = Timer(services_.links.loop, std::chrono::seconds(1), [this] { tick(); });
  return *backend;
}

Backend* Pool::find_session(const std::shared_ptr<const Admission>& admission, std::string_view session) {
  if (session.empty()) return nullptr;
  const std::string scope = scope_of(admission->server, session);
  if (Backend* here = find(admission->identity->user, scope)) return here;
  auto record = SessionRecord::load(*admission->records, scope);
  if (!record) return nullptr;
  Backend& backend = add(*admission, std::string(session));
  backend.resume(*std::move(record), admission);
  return &backend;
}

Checked<Backend*> Pool::new_session(const Admission& admission) {
  if (const auto room = make_room_for_session(admission); !room) return std::unexpected(room.error());
  return &add(admission, to_base64url(random_bytes(32)));
}

Backend& Pool::shared_backend(const Admission& admission) {
  Backend* here = find(admission.identity->user, scope_of(admission.server, ""));
  return here != nullptr ? *here : add(admission, "");
}

// Many clients never end their sessions, so at the limit the user's own longest unused one is ended. Only the
// time of its last renewal is stored, so one that this process has not seen lately goes first.
Checked<> Pool::make_room_for_session(const Admission& admission) {
  const std::string& user = admission.identity->user;
  UserRecords& records = *admission.records;
  size_t count = count_sessions(records);
  if (const auto backends = users_.find(user); backends != users_.end()) {
    count +=
        std::ranges::count_if(backends->second, [](const auto& one) { return one.second->is_opening(); });
  }
  if (count < services_.settings.limits.sessions_per_user) return {};
  Backend* oldest = nullptr;
  for (const std::string& scope : sessions_by_expiry(records)) {
    Backend* here = find(user, scope);
    if (here == nullptr) {
      erase_session(records, scope);
      return {};
    }
    if (!here->has_client() && (oldest == nullptr || here->last_used() < oldest->last_used())) oldest = here;
  }
  if (oldest == nullptr) {
    return refusal(429, mcp::error_code::kRefused, "you have too many sessions in use",
                   "serve.limits.sessions_per_user");
  }
  oldest->erase("the session gave way to a newer one");
  return {};
}

bool Pool::has_open_calls(const std::string& user) const {
  const auto backends = users_.find(user);
  return backends != users_.end() &&
         std::ranges::any_of(backends->second, [](const auto& one) { return one.second->has_open_calls(); });
}

void Pool::release(const std::string& user, std::string_view why) {
  auto released = users_.extract(user);
  if (!released) return;
  for (const auto& [scope, backend] : released.mapped()) backend->end(why);
  services_.links.loop.defer([ended = std::move(released.mapped())] {});
}

void Pool::tick() {
  for (auto& [user, backends] : users_) {
    for (const auto& [scope, backend] : backends) backend->tick();
    std::erase_if(backends, [](const auto& one) { return one.second->ended(); });
  }
  std::erase_if(users_, [](const auto& one) { return one.second.empty(); });
  if (!users_.empty()) next_tick_ = Timer(services_.links.loop, std::chrono::seconds(1), [this] { tick(); });
}

void Pool::end_listening() {
  for (const auto& [user, backends] : users_) {
    for (const auto& [scope, backend] : backends) backend->end_listening();
  }
}

void Pool::end_all(std::string_view why) {
  for (const auto& [user, backends] : users_) {
    for (const auto& [scope, backend] : backends) backend->end(why);
  }
}

}  // namespace bulkhead::serve

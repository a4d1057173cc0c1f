#include "confined/front/pool.h"

namespace bulkhead::serve {
namespace {

// Neither a server's name nor a header's value can hold a line feed.
std::string owner_key(const Backend::Owner& owner) {
  return fmt::format("{}\n{}\n{}", owner.server, owner.session, owner.user);
}

}  // namespace

Backend* Pool::find(const Backend::Owner& owner) const {
  const auto found = backends_.find(owner_key(owner));
  return found == backends_.end() || found->second->ended() ? nullptr : found->second.get();
}

Backend* Pool::find_session(const Admission& admission, std::string_view session) const {
  return session.empty() ? nullptr : find({admission.identity->user, admission.server, std::string(session)});
}

Checked<Backend*> Pool::new_session(const Admission& admission) {
  return start({admission.identity->user, admission.server, to_base64url(random_bytes(32))});
}

Checked<Backend*> Pool::shared_backend(const Admission& admission) {
  const Backend::Owner owner{admission.identity->user, admission.server};
  if (Backend* running = find(owner)) return running;
  return start(owner);
}

// Many clients never end their sessions, so at a limit the user's own least recently used backend is ended.
// Another user's never is.
Checked<> Pool::make_room(const std::string& user) {
  size_t all = 0;
  size_t own = 0;
  Backend* evictable = nullptr;
  for (const auto& [key, backend] : backends_) {
    if (backend->ended()) continue;
    ++all;
    if (backend->owner().user != user) continue;
    ++own;
    if (!backend->has_client() && (evictable == nullptr || backend->last_used() < evictable->last_used()))
      evictable = backend.get();
  }
  if (all < limits_.sandboxes && own < limits_.sandboxes_per_user) return {};
  if (evictable != nullptr) {
    evictable->end("the session gave way to a newer one");
    return {};
  }
  if (own >= limits_.sandboxes_per_user) {
    return refusal(429, mcp::error_code::kRefused, "you have too many sessions in use",
                   "serve.limits.sandboxes_per_user");
  }
  return refusal(503, mcp::error_code::kRefused, "too many servers are running", "serve.limits.sandboxes");
}

Checked<Backend*> Pool::start(const Backend::Owner& owner) {
  if (const auto room = make_room(owner.user); !room) return std::unexpected(room.error());
  const auto backend =
      std::make_shared<Backend>(loop_, limits_, metrics_.servers[owner.server], owner,
                                [this, owner] { return launcher_(owner.server, owner.user); });
  if (const auto opened = backend->open(); !opened) {
    return refusal(503, mcp::error_code::kInternal, opened.error().message);
  }
  backends_[owner_key(owner)] = backend;
  if (!next_tick_.pending()) next_tick_ = Timer(loop_, std::chrono::seconds(1), [this] { tick(); });
  return backend.get();
}

void Pool::tick() {
  std::erase_if(backends_, [](const auto& one) { return one.second->ended(); });
  for (const auto& [key, backend] : backends_) backend->tick();
  if (!backends_.empty()) next_tick_ = Timer(loop_, std::chrono::seconds(1), [this] { tick(); });
}

void Pool::end_listening() {
  for (const auto& [key, backend] : backends_) backend->end_listening();
}

void Pool::end_all(std::string_view why) {
  for (const auto& [key, backend] : backends_) backend->end(why);
}

}  // namespace bulkhead::serve

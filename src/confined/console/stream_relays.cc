#include "confined/console/stream_relays.h"

#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <utility>

namespace bulkhead::console {

void StreamRelays::add(Fd source, const http::Reply& reply) {
  Relay& relay = relays_.emplace_back(Relay{std::move(source), reply});
  relay.watch =
      Watch(loop_, relay.source.get(), Watch::kRead, [this, &relay](uint32_t) { copy_some(relay); });
  reply.on_drain([&relay] { relay.watch.want(Watch::kRead); });
  reply.on_gone([this] { drop_closed(); });
  drop_closed();  // A client that has already gone causes no callback.
}

void StreamRelays::copy_some(Relay& relay) {
  std::array<char, 64 << 10> buffer;  // Filled by recv.
  const ssize_t size = ::recv(relay.source.get(), buffer.data(), buffer.size(), MSG_DONTWAIT);
  if (size < 0 && (errno == EAGAIN || errno == EINTR)) return;
  if (size <= 0) {
    relay.reply.abort();
    return drop_closed();
  }
  relay.reply.write({buffer.data(), static_cast<size_t>(size)});
  if (relay.reply.backlog() > 0) relay.watch.want(0);
}

void StreamRelays::drop_closed() {
  loop_.defer([this] { relays_.remove_if([](const Relay& relay) { return !relay.reply.open(); }); });
}

}  // namespace bulkhead::console

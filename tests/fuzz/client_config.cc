// Whatever a client's file holds, a rewrite that succeeds runs bulkhead, and undoing it gives the entry back.
#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <tuple>

#include "model/credentials/pasted_tokens.h"
#include "model/launcher/run_line.h"
#include "tools/clients/rewrite.h"
#include "tools/wrap/placeholders.h"

namespace {

using namespace bulkhead;

clients::Server entry_in(const clients::ConfigFile& file, std::string_view bytes, const Strings& location) {
  const auto servers = clients::parse_servers(file, bytes).value();
  const auto found = std::ranges::find(servers, location, &clients::Server::location);
  if (found == servers.end()) std::abort();
  return *found;
}

void read_words(const clients::Server& server) {
  std::ignore = container::parse_run_line(server.command);
  for (const auto& word : server.command) {
    wrap::split_placeholders(word, clients::Expansion::shell);
    size_t end = 0;
    for (const auto& token : credentials::find_tokens("", word)) {
      if (token.begin < end || token.begin + token.size > word.size()) std::abort();
      end = token.begin + token.size;
    }
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string bytes(reinterpret_cast<const char*>(data), size);
  for (const auto* client : {"cursor", "codex"}) {
    const clients::ConfigFile file{"/config", clients::client_by_id(client), ""};
    for (const auto& server : clients::parse_servers(file, bytes).value_or(std::vector<clients::Server>{})) {
      if (!server.problem.empty()) continue;
      read_words(server);
      const clients::Rewrite rewrite{server.location, {"/bin/bulkhead", "run", "x"}, {{"A", "b"}}};
      const auto wrapped = clients::apply_rewrites(file, bytes, {rewrite});
      if (!wrapped) continue;
      if (entry_in(file, *wrapped, server.location).command != rewrite.command) std::abort();
      const auto undone = clients::undo_rewrite(file, *wrapped, bytes, rewrite);
      if (undone && entry_in(file, *undone, server.location).written != server.written) std::abort();
    }
  }
  return 0;
}

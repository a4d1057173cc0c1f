#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/clients/known_clients.h"

// The placeholders that a client fills in when it starts a server.
namespace bulkhead::wrap {

struct Piece {
  enum class Kind {
    text,
    workspace,
    home,
    variable,  // From the client's environment.
    opaque,    // Only the client can know it: an input, a file, a setting.
  };

  Kind kind = Kind::text;
  std::string written;
  std::string name;  // A variable's, or one made up for an opaque placeholder.
  std::optional<std::string> fallback;
};

// Anything in ${...} counts, whatever the client. It is handed back to the client to expand, so one that
// does not know it leaves it as it always did.
std::vector<Piece> split_placeholders(std::string_view text, clients::Expansion expansion);
bool has_placeholder(std::string_view text, clients::Expansion expansion);

bool is_name_character(unsigned char c);

}  // namespace bulkhead::wrap

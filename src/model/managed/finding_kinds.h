#pragma once

#include <string_view>

// How `audit` classes what it finds. The managed policy forbids weakenings by the same ids.
namespace bulkhead::audit {

enum class Pattern { runtime_bridge, self_grant, cross_server, filesystem, authentication };
enum class Level { none, low, medium, high, critical };

// A kind of finding.
struct Rule {
  std::string_view id;
  Pattern pattern;
  int owasp;  // Its number in the OWASP MCP Top 10 of 2025.
  std::string_view title;
};

inline constexpr Rule kBroadGrant{"broad-grant", Pattern::filesystem, 2, "A file grant is very broad"};
inline constexpr Rule kAnyHost{"any-host", Pattern::runtime_bridge, 2, "The server can reach any host"};
inline constexpr Rule kSecretCommand{"secret-command", Pattern::runtime_bridge, 5,
                                     "Each start runs a command with no sandbox"};
inline constexpr Rule kBroadToken{"broad-token", Pattern::authentication, 2,
                                  "A GitHub token can be used for all that it allows"};
inline constexpr Rule kForeignAccounts{"foreign-accounts", Pattern::runtime_bridge, 10,
                                       "The server can use a stranger's account at a granted host"};
inline constexpr Rule kPlainHttp{"plain-http", Pattern::authentication, 7,
                                 "Messages cross the network unencrypted"};
inline constexpr Rule kUnpinnedImage{"unpinned-image", Pattern::cross_server, 4,
                                     "The image can change under its name"};

}  // namespace bulkhead::audit

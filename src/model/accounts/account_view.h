#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// What a user of `serve` may be told about their own credentials. It holds no value of any.
namespace bulkhead::accounts {

// `moved`: it is stored, but the entry now sends it somewhere that its user has not agreed to.
enum class Supplied { missing, moved, set };
constexpr auto spellings(Supplied) { return std::to_array<std::string_view>({"missing", "moved", "set"}); }

struct SecretView {
  std::string name;
  std::string hint;
  std::string sent_to;
  Supplied state = Supplied::missing;
  std::string updated;
};

struct AccountView {
  std::string server;
  std::vector<SecretView> secrets;
  std::optional<Supplied> login;  // Unset unless each user has their own.

  bool is_complete() const;
  std::string terms() const;  // A digest of what the user agrees to by saving the page.
};

inline constexpr std::string_view kPagesPath = "/account/";

// The address is the same for all users, and gives no authority: whoever opens it signs in as themselves.
std::string page_url(std::string_view origin, std::string_view server);

// Each entry has a redirect URI of its own, so that one authorization server cannot answer for another.
std::string login_callback_url(std::string_view origin, std::string_view server);

// For auth.issuer. No entry can be called "-".
std::string sign_in_callback_url(std::string_view origin);

}  // namespace bulkhead::accounts

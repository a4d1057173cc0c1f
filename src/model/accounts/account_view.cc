#include "model/accounts/account_view.h"

#include <algorithm>

#include "lib/base/hash.h"
#include "lib/base/text.h"

namespace bulkhead::accounts {

bool AccountView::is_complete() const {
  return login.value_or(Supplied::set) == Supplied::set &&
         std::ranges::all_of(secrets, [](const SecretView& secret) { return secret.state == Supplied::set; });
}

std::string AccountView::terms() const {
  std::string text;
  for (const SecretView& secret : secrets)
    text += fmt::format("{} {} {}\n", secret.name, secret.state == Supplied::moved, secret.sent_to);
  return to_hex(sha256(text));
}

std::string page_url(std::string_view origin, std::string_view server) {
  return fmt::format("{}{}{}", origin, kPagesPath, server);
}

std::string login_callback_url(std::string_view origin, std::string_view server) {
  return page_url(origin, server) + "/callback";
}

std::string sign_in_callback_url(std::string_view origin) { return login_callback_url(origin, "-"); }

}  // namespace bulkhead::accounts

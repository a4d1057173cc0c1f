#include "host/oauth/stored_login.h"

#include "host/secrets/account.h"
#include "lib/base/hash.h"

namespace bulkhead::auth {
namespace {

Json challenge_to_json(const Challenge& challenge) {
  return JsonObject{{"error", challenge.error},
                    {"resource_metadata", challenge.resource_metadata},
                    {"scope", join(challenge.scopes, " ")}};
}

Challenge challenge_from_json(const Json& json) {
  return {string_member(json, "error"), string_member(json, "resource_metadata"),
          parse_scopes(string_member(json, "scope"))};
}

}  // namespace

store::File login_file(const Caller& caller, const policy::Entry& entry) {
  if (secrets::uses_account(entry, caller)) return secrets::Account(caller).login_file(entry);
  return login_file(caller.folders, entry);
}

store::File login_file(const Folders& folders, const policy::Entry& entry) {
  const std::string name = fmt::format("logins/{}.{}", entry.name, secrets::login_binding(entry));
  return store::shareable(folders, name,
                          {.path = fmt::format("{}/{}/login.json", folders.state, name), .version = 1});
}

Login login_from_json(const JsonObject& stored) {
  const Json json = stored;
  const Json& client = member(json, "client");
  Login login{.issuer = string_member(json, "issuer"),
              .resource = string_member(json, "resource"),
              .token_endpoint = string_member(json, "token_endpoint"),
              .revocation_endpoint = string_member(json, "revocation_endpoint"),
              .client = {string_member(client, "id"), string_member(client, "secret"),
                         string_member(client, "method")},
              .scopes = strings_member(json, "scopes"),
              .access_token = string_member(json, "access_token"),
              .refresh_token = string_member(json, "refresh_token"),
              .renew_at = integer_member(json, "renew_at"),
              .expires_at = integer_member(json, "expires_at")};
  login.sign_in = string_member(json, "sign_in");
  if (member(json, "wanted").is_object()) login.wanted = challenge_from_json(member(json, "wanted"));
  return login;
}

Result<> keep_sign_in_id(JsonObject& stored) {
  stored.emplace("sign_in", "");
  return {};
}

void write_login(const Login& login, JsonObject& stored) {
  stored["issuer"] = login.issuer;
  stored["resource"] = login.resource;
  stored["token_endpoint"] = login.token_endpoint;
  stored["revocation_endpoint"] = login.revocation_endpoint;
  stored["client"] =
      JsonObject{{"id", login.client.id}, {"secret", login.client.secret}, {"method", login.client.method}};
  stored["scopes"] = to_json_array(login.scopes);
  stored["access_token"] = login.access_token;
  stored["refresh_token"] = login.refresh_token;
  stored["renew_at"] = login.renew_at;
  stored["expires_at"] = login.expires_at;
  const bool is_new = login.sign_in.empty() && !login.access_token.empty();
  if (stored.contains("sign_in")) stored["sign_in"] = is_new ? to_hex(random_bytes(16)) : login.sign_in;
  stored["wanted"] = login.wanted ? challenge_to_json(*login.wanted) : Json();
}

}  // namespace bulkhead::auth

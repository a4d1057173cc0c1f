#include "model/credentials/pasted_tokens.h"
#include "model/launcher/identity.h"
#include "tools/wrap/proposal_draft.h"

namespace bulkhead::wrap {
namespace {

// mcp-remote fills ${NAME} in headers from its own variables.
std::string with_bridge_variables(const Draft& draft, std::string header) {
  for (const auto& [name, value] : draft.server.env)
    header = replace_all(header, fmt::format("${{{}}}", name), value);
  return header;
}

Result<> take_bridge_option(Draft& draft, const std::string& option, const std::string& value) {
  if (option == "--header" && value.contains(':')) {
    const size_t colon = value.find(':');
    draft.server.headers[value.substr(0, colon)] =
        with_bridge_variables(draft, std::string(trim(value.substr(colon + 1))));
  } else if (option == "--transport") {
    if (value.ends_with("-only")) draft.server.transport = value.substr(0, value.find('-'));
  } else if (option == "--ignore-tool") {
    draft.entry().tools.push_back({.pattern = value, .mode = policy::Mode::deny});
  } else if (option != "--auth-timeout" && option != "--host") {
    return fail("bulkhead has no counterpart of mcp-remote's {}; write a `url` entry by hand",
                visible(option.substr(0, option.find('=')), 40));
  }
  return {};
}

void take_oauth_client(Draft& draft, policy::OAuthClient& client) {
  const Json& oauth = member(draft.server.written, "oauth");

  client.client_id = resolve_now(draft, string_member(oauth, "clientId")).value_or("");
  client.scopes = strings_member(oauth, "scopes");
  const std::string scope = string_member(oauth, "scope");
  for (const auto word : split(scope, ' ')) {
    if (!word.empty()) client.scopes.emplace_back(word);
  }
  client.redirect_port = static_cast<uint16_t>(integer_member(oauth, "callbackPort"));
  if (const std::string secret = translate(draft, string_member(oauth, "clientSecret")); !secret.empty()) {
    const std::string reference = hide_tokens(draft, secret, {{0, secret.size(), "CLIENT_SECRET"}});
    client.client_secret =
        reference.substr(reference.find(':') + 1, reference.find('}') - reference.find(':') - 1);
  }
}

}  // namespace

Result<> unfold_bridge(Draft& draft) {
  const Strings words = draft.server.command;
  const profiles::Identity identity = profiles::identify(words);
  if (identity.name != "npm:mcp-remote" && identity.name != "program:mcp-remote") return {};

  for (size_t at = identity.first_argument; at < words.size(); ++at) {
    const std::string& word = words[at];
    if (word == "--allow-http" || word == "--debug" || word == "--silent" || word == "--enable-proxy")
      continue;
    if (word.starts_with('-')) {
      TRY(take_bridge_option(draft, word, at + 1 < words.size() ? words[at + 1] : ""));
      ++at;
    } else if (draft.server.url.empty()) {
      draft.server.url = word;
    }
  }
  if (draft.server.url.empty()) return fail("its mcp-remote command names no URL");
  draft.server.command.clear();
  draft.server.env.clear();
  draft.note("bulkhead connects to it directly, in place of mcp-remote");
  return {};
}

Result<> draft_remote(Draft& draft, const policy::Remote& written) {
  if (!member(draft.server.written, "headersHelper").is_null()) {
    return fail(
        "its headers come from a shell command; write a `url` entry with a `command:` secret by hand");
  }
  policy::Remote& remote = draft.entry().backend.emplace<policy::Remote>();
  draft.profile = profiles::find_profile({.backend = written});
  remote.transport = written.transport;
  const std::string url = translate(draft, written.url);
  remote.url = hide_tokens(draft, url, credentials::find_tokens("", url));
  for (const auto& [name, text] : written.headers) {
    const std::string value = translate(draft, text);
    remote.headers[name] = hide_tokens(draft, value, credentials::find_tokens(name, value));
  }
  for (const auto& name : draft.server.inherited) {
    if (draft.caller.environment.find(name)) continue;
    draft.proposal.trial_env[name] = "not-known-yet";
    add_once(draft.proposal.unknown, "$" + name);
  }
  take_oauth_client(draft, remote.oauth);
  return {};
}

}  // namespace bulkhead::wrap

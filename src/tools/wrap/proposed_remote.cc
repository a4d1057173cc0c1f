#include <algorithm>
#include <initializer_list>

#include "model/credentials/pasted_tokens.h"
#include "model/launcher/identity.h"
#include "tools/wrap/proposal_draft.h"

namespace bulkhead::wrap {
namespace {

bool is_among(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

// mcp-remote fills ${NAME} in headers and in its client from its own variables.
std::string with_bridge_variables(const Draft& draft, std::string text) {
  for (const auto& [name, value] : draft.server.env)
    text = replace_all(text, fmt::format("${{{}}}", name), value);
  return text;
}

// `oauth` gains the keys that a client's own entry would have for the option.
Result<> take_bridge_option(Draft& draft, const std::string& option, const std::string& value,
                            JsonObject& oauth) {
  if (option == "--header" && value.contains(':')) {
    const size_t colon = value.find(':');
    draft.server.headers[value.substr(0, colon)] =
        with_bridge_variables(draft, std::string(trim(value.substr(colon + 1))));
  } else if (option == "--transport") {
    if (value == "sse-only") draft.server.transport = "sse";
  } else if (option == "--ignore-tool") {
    draft.entry().tools.push_back({.pattern = value, .mode = policy::Mode::deny});
  } else if (option == "--resource") {
    oauth["resource"] = value;
  } else if (option == "--client-metadata-url") {
    oauth["client_id"] = value;
  } else if (is_among(option, {"--static-oauth-client-info", "--static-oauth-client-metadata"})) {
    const Json given = parse_json(value).value_or(nullptr);
    if (!given.is_object())
      return fail("its {} is not JSON written in the entry; write a `url` entry by hand", option);
    for (const auto& item : given.get_object())
      oauth[item.key()] = item.value().is_string()
                              ? Json(with_bridge_variables(draft, string_member(given, item.key())))
                              : item.value();
  } else if (!option.ends_with("-timeout") &&
             !is_among(option, {"--host", "--ping-interval", "--protocol"})) {
    return fail("bulkhead has no counterpart of mcp-remote's {}; write a `url` entry by hand",
                visible(option.substr(0, option.find('=')), 40));
  }
  return {};
}

}  // namespace

Result<> unfold_bridge(Draft& draft) {
  const Strings words = draft.server.command;
  const profiles::Identity identity = profiles::identify(words);
  if (identity.name != "npm:mcp-remote" && identity.name != "program:mcp-remote") return {};

  JsonObject oauth;
  for (size_t at = identity.first_argument; at < words.size(); ++at) {
    const std::string& word = words[at];
    if (is_among(word, {"--allow-http", "--debug", "--silent", "--enable-proxy", "--keep-alive", "--ipv4",
                        "--no-oauth", "--disable-cookies"}))
      continue;
    if (word == "--client-credentials") {
      oauth["grant_type"] = "client_credentials";
    } else if (word == "--disable-resource-parameter") {
      oauth["omit_resource"] = true;
    } else if (word.starts_with('-')) {
      TRY(take_bridge_option(draft, word, at + 1 < words.size() ? words[at + 1] : "", oauth));
      ++at;
    } else if (draft.server.url.empty()) {
      draft.server.url = word;
    } else if (parse_integer(word)) {
      oauth["callbackPort"] = word;
    }
  }
  if (draft.server.url.empty()) return fail("its mcp-remote command names no URL");
  draft.server.command.clear();
  if (draft.server.env.contains("NODE_TLS_REJECT_UNAUTHORIZED"))
    draft.note("bulkhead always checks certificates: name a private CA's file in NODE_EXTRA_CA_CERTS");
  std::erase_if(draft.server.env, [](const auto& variable) { return !is_network_setting(variable.first); });
  draft.server.written = JsonObject{{"oauth", std::move(oauth)}};
  draft.note("bulkhead connects to it directly, in place of mcp-remote");
  return {};
}

Result<> draft_remote(Draft& draft, const policy::Remote& written) {
  policy::Remote& remote = draft.entry().backend.emplace<policy::Remote>();
  draft.profile = profiles::find_profile({.backend = written});
  // Clients that are told "http" fall back to HTTP+SSE, as bulkhead does when it is told nothing. VS Code
  // tries both whatever it is told.
  if (written.transport == "sse" && draft.file.client.id != "vscode") remote.transport = "sse";
  const std::string url = translate(draft, written.url);
  remote.url = hide_tokens(draft, url, credentials::find_tokens("", url));
  for (const auto& [name, text] : written.headers) {
    const std::string value = translate(draft, text);
    remote.headers[name] = hide_tokens(draft, value, credentials::find_tokens(name, value));
  }
  for (const auto& name : draft.server.inherited) {
    if (draft.caller.environment.find(name) || is_network_setting(name)) continue;
    draft.proposal.trial_env[name] = "not-known-yet";
    add_once(draft.proposal.unknown, "$" + name);
  }
  return propose_login(draft, remote.oauth);
}

}  // namespace bulkhead::wrap

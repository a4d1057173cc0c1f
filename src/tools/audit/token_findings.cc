#include <algorithm>

#include "tools/audit/judges.h"
#include "tools/wrap/pasted_tokens.h"
#include "tools/wrap/placeholders.h"

namespace bulkhead::audit {
namespace {

constexpr Rule kPlainToken{"plain-text-token", Pattern::authentication, 1,
                           "A credential is written in plain text"};

bool holds_token(std::string_view name, std::string_view value, clients::Expansion expansion) {
  return std::ranges::any_of(wrap::find_tokens(name, value), [&](const wrap::Token& token) {
    return !wrap::has_placeholder(value.substr(token.begin, token.size), expansion);
  });
}

// Says where each one is, and never what it is.
Strings places_of_tokens(const Strings& command, const std::map<std::string, std::string>& env,
                         const policy::Remote& remote, clients::Expansion expansion) {
  Strings places;
  for (const auto& [name, value] : env) {
    if (holds_token(name, value, expansion)) places.push_back("the variable " + name);
  }
  for (const auto& [name, value] : remote.headers) {
    if (holds_token(name, value, expansion)) places.push_back("the header " + name);
  }
  if (holds_token("", remote.url, expansion)) places.emplace_back("the URL");
  for (size_t at = 1; at < command.size(); ++at) {
    const std::string& before = command[at - 1];
    std::string_view value = command[at];
    std::string_view name = before.starts_with('-') && !before.contains('=') && !value.starts_with('-')
                                ? std::string_view(before)
                                : "";
    if (value.contains("@sha256:")) continue;
    if (const size_t cut = value.find_first_of("=:");
        cut != std::string_view::npos && wrap::is_credential_name(value.substr(0, cut))) {
      name = value.substr(0, cut);
      value = trim(value.substr(cut + 1));
    }
    if (holds_token(name, value, expansion))
      places.push_back(fmt::format("argument {}, which other processes can read", at));
  }
  return places;
}

Strings places_of_tokens(const clients::Server& server, clients::Expansion expansion) {
  return places_of_tokens(server.command, server.env, {.url = server.url, .headers = server.headers},
                          expansion);
}

Strings places_of_tokens(const policy::Entry& entry, clients::Expansion expansion) {
  return places_of_tokens(entry.command(), entry.env,
                          entry.remote() != nullptr ? *entry.remote() : policy::Remote(), expansion);
}

}  // namespace

void judge_tokens(Subject& subject) {
  constexpr std::string_view kKeep =
      "keep it with `bulkhead secret set`, and replace it if the file was ever shared.";
  const bool confined = subject.server.confined;
  for (const auto& place :
       subject.written ? places_of_tokens(*subject.written, subject.expansion) : Strings()) {
    // Wrapping leaves a token in the client's file, but the server gets only a placeholder.
    subject.add_at({subject.server.file, subject.server.line}, kPlainToken,
                   confined ? Level::medium : Level::high, "There is a credential in " + place,
                   confined ? fmt::format("Take it out of the file, {}", kKeep)
                            : fmt::format("Run `{}`, {}", subject.wrap_command(), kKeep));
  }
  for (const auto& place : subject.in_policy.file.empty()
                               ? Strings()
                               : places_of_tokens(subject.entry, clients::Expansion::editor)) {
    subject.add(kPlainToken, Level::high, "The policy has a credential in " + place,
                fmt::format("Make it one of the entry's `secrets`, {}", kKeep));
  }
}

}  // namespace bulkhead::audit

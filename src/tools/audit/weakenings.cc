#include <algorithm>
#include <optional>
#include <vector>

#include "host/plan/credential_files.h"
#include "host/sessions/shared_paths.h"
#include "host/trust/lock.h"
#include "lib/base/files.h"
#include "lib/base/paths.h"
#include "model/managed/weakening_table.h"
#include "model/policy/serve_settings.h"
#include "tools/audit/audit_checks.h"

namespace bulkhead::audit {
namespace {

constexpr Rule kNotPinned{"not-pinned", Pattern::cross_server, 4, "Nothing has been pinned yet"};
constexpr Rule kAccepted{"accepted-finding", Pattern::cross_server, 3, "A flagged definition was approved"};

void check_grants(AuditedServer& audited, const Caller& caller) {
  const std::string home = real_path(caller.folders.home).value_or(caller.folders.home);
  const auto credentials = plan::find_credentials(caller);
  for (const flow::PathGrant& grant : flow::path_grants(audited.entry, caller, "")) {
    const bool holds_home = is_within(home, grant.path);
    const bool is_credential = plan::is_credential(credentials, grant.path);
    if (!holds_home && !is_credential && !plan::is_too_broad(grant.path, home)) continue;
    audited.add(
        kBroadGrant, is_credential || (holds_home && grant.writable) ? Level::high : Level::medium,
        fmt::format("It may {} {}{}", grant.writable ? "write" : "read", abbreviate_home(grant.path, home),
                    is_credential ? ", which holds credentials" : ""),
        "Grant the folders that it needs, or \"${workspace}\".");
  }
  if (managed::has_any_host(audited.entry)) {
    audited.add(kAnyHost,
                (flow::enforced_labels(audited.entry) & flow::kPrivate) != 0 ? Level::medium : Level::low,
                "`hosts` has \"*\", so it can send what it holds to any public host",
                fmt::format("List its hosts; `{}` finds them.",
                            enforced::command_for(caller, "learn " + audited.entry.name)));
  }
}

void check_secret_limits(AuditedServer& audited) {
  for (const policy::Secret& secret : audited.entry.secrets) {
    if (managed::is_broad_token(audited.entry, secret)) {
      audited.add(
          kBroadToken, Level::low,
          fmt::format("{} works for every repository that the token reaches", secret.name),
          fmt::format(R"(Add repositories = ["OWNER/NAME"] and require_placeholder = true to secrets.{}.)",
                      secret.name));
    }
    if (managed::admits_foreign_accounts(audited.entry, secret)) {
      audited.add(kForeignAccounts, Level::low,
                  fmt::format("Requests to {} pass with any credential in place of {}",
                              join(secret.hosts, ", "), secret.name),
                  fmt::format("Set secrets.{}.require_placeholder = true.", secret.name));
    }
  }
}

void check_pins(AuditedServer& audited, const Caller& caller) {
  const auto& pins = audited.enforced->pins;
  const std::string approve =
      fmt::format("Run `{}`.", fix_text(trust::approval_of(audited.entry.name, caller)));
  if (!pins)
    return audited.add(kNotPinned, Level::medium, "Its lock cannot be read",
                       "Restore the lock from version control.");
  if (pins->launches.empty() && audited.entry.pin == policy::Pinning::first_use && !audited.entry.ad_hoc) {
    audited.add(kNotPinned, Level::low, "Whatever it offers at its first start will be trusted", approve);
  }
  for (const auto& [key, findings] : pins->restored) {
    audited.add(kAccepted, Level::low, "a restored passage: " + join(findings, "; "),
                "Read it again, and deny its tools if they are not what they claim.");
  }
  for (const auto& [kind, definitions] : pins->definitions) {
    for (const auto& [name, variants] : definitions) {
      for (const trust::Variant& variant : variants) {
        if (variant.accepted_findings.empty()) continue;
        audited.add(kAccepted, Level::low,
                    fmt::format("{} {}: {}", kind, name, join(variant.accepted_findings, "; ")),
                    "Read it again, and deny it if it is not what it claims.");
      }
    }
  }
}

// What [auth] weakens, it weakens for each entry that `serve` offers.
void check_serving(AuditedServer& audited) {
  const auto& in_use = audited.enforced->policy;
  if (!in_use || !in_use->policy() || audited.judges_edit || audited.entry.ad_hoc) return;
  const policy::ServeSettings& serve = *in_use->policy()->serve;
  const auto serves_it = [&](const std::string& pattern) {
    return glob_matches(pattern, audited.entry.name);
  };
  if (std::ranges::none_of(serve.servers, serves_it)) return;
  for (const managed::Weakening& weakening : managed::weakenings_of(serve, false)) {
    if (!weakening.applies) continue;
    audited.add(weakening.rule, weakening.level,
                fmt::format("{}{} {}", weakening.key, weakening.value, weakening.effect),
                fmt::format("Remove `{}`, unless the identity provider needs it.", weakening.key));
  }
}

}  // namespace

void check_policy(AuditedServer& audited, const Caller& caller) {
  for (const managed::Weakening& weakening : managed::weakenings_of(audited.entry)) {
    if (!weakening.applies || weakening.effect.empty()) continue;

    audited.add(weakening.rule, weakening.level,
                fmt::format("{}{} {}", weakening.key, weakening.value, weakening.effect),
                fmt::format("Remove `{}` from the entry, unless the server needs it.", weakening.key));
  }
  check_serving(audited);
  check_grants(audited, caller);
  check_secret_limits(audited);
  check_pins(audited, caller);
}

}  // namespace bulkhead::audit

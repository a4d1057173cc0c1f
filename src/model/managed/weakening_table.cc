#include "model/managed/weakening_table.h"

#include <algorithm>
#include <optional>

#include "lib/net/host_grant.h"
#include "lib/net/url.h"
#include "model/flow/labels.h"
#include "model/launcher/run_line.h"
#include "model/policy/coverage.h"
#include "model/policy/serve_settings.h"

namespace bulkhead::managed {
namespace {

using audit::Level;

template <typename Item, typename Test>
std::string names_where(const std::vector<Item>& items, std::string Item::* name, Test test) {
  Strings names;
  for (const Item& item : items) {
    if (test(item)) names.push_back(item.*name);
  }
  return join(names, ", ");
}

bool is_swapped_by_egress(const policy::Entry& entry, const policy::Secret& secret) {
  return entry.remote() == nullptr && secret.deliver == policy::Delivery::swap;
}

bool is_plain_http(const policy::Entry& entry) {
  const auto url = net::parse_url(entry.remote() != nullptr ? entry.remote()->url : "");
  return url && !url->secure() && !net::is_loopback_host(url->host);
}

bool has_unpinned_image(const policy::Entry& entry) {
  if (entry.container() == nullptr) return false;
  const auto line = container::parse_run_line(entry.command());
  return !line || line->image.empty() || !line->image.front().contains("@sha256:");
}

}  // namespace

bool has_any_host(const policy::Entry& entry) {
  const auto is_any = [](const std::string& host) { return host == "*" || host.starts_with("*:"); };
  return std::ranges::any_of(entry.hosts, is_any) || std::ranges::any_of(entry.private_hosts, is_any);
}

bool is_broad_token(const policy::Entry& entry, const policy::Secret& secret) {
  return is_swapped_by_egress(entry, secret) && !secret.requests && !secret.repositories &&
         policy::covers_host(secret.hosts, "api.github.com");
}

// Whoever limits a token, or writes this key, expects the host to be no way out.
bool admits_foreign_accounts(const policy::Entry& entry, const policy::Secret& secret) {
  return is_swapped_by_egress(entry, secret) &&
         (secret.requests || secret.repositories || secret.require_placeholder) &&
         !entry.requires_placeholder(secret);
}

std::vector<Weakening> weakenings_of(const policy::Entry& entry, bool has_broad_grant) {
  using enum audit::Pattern;
  using policy::ToolRule;
  const std::string plain = names_where(entry.secrets, &policy::Secret::name, [](const auto& secret) {
    return secret.deliver == policy::Delivery::plain;
  });
  const std::string commands = names_where(entry.secrets, &policy::Secret::name,
                                           [](const auto& secret) { return secret.from == "command:"; });
  const auto tools_where = [&](auto test) { return names_where(entry.tools, &ToolRule::pattern, test); };
  const std::string waived = tools_where([](const ToolRule& tool) { return !tool.waive.empty(); });
  const std::string loose = tools_where([](const ToolRule& tool) { return tool.extra_args.value_or(false); });
  const std::string readers =
      tools_where([](const ToolRule& tool) { return tool.reads_only.value_or(false); });
  const auto drops_label = [&](const std::optional<std::string_view>& tool) {
    const flow::ToolLabels stated = flow::labels_of(entry, std::nullopt, tool);
    return (flow::enforced_labels(entry) & ~stated.labels) != 0;
  };
  const bool relabelled =
      drops_label(std::nullopt) ||
      std::ranges::any_of(entry.tools, [&](const ToolRule& tool) { return drops_label(tool.pattern); });
  const policy::OAuthClient oauth = entry.remote() != nullptr ? entry.remote()->oauth : policy::OAuthClient();
  const auto any_secret = [&](auto test) {
    return std::ranges::any_of(entry.secrets,
                               [&](const policy::Secret& secret) { return test(entry, secret); });
  };
  const auto list = [](const Strings& values) { return fmt::format(" ({})", join(values, ", ")); };
  return {
      {{"unfiltered-network", runtime_bridge, 2, "The network is not filtered"},
       Level::high,
       entry.network == policy::Network::unfiltered,
       "network",
       " = \"unfiltered\"",
       "lets it reach any address, local services included"},
      {{"display", runtime_bridge, 2, "The server can use the desktop"},
       Level::high,
       entry.display,
       "display",
       " = true",
       "lets it reach the display, and through that other programs"},
      {{"landlock-only", runtime_bridge, 2, "The sandbox has no namespaces"},
       Level::medium,
       entry.local() != nullptr && !entry.has_namespaces(),
       "isolation",
       " = \"landlock\"",
       "leaves it the host's view of files, processes and network"},
      {{"container-isolation", runtime_bridge, 2, "A container engine confines the server"},
       Level::medium,
       entry.container() != nullptr,
       "isolation",
       " = \"container\"",
       "leaves its files and network to the engine, with no host filter"},
      {{"container-allow", runtime_bridge, 2, "Dangerous container options are allowed"},
       Level::high,
       entry.container() != nullptr && !entry.container()->allow.empty(),
       "container_allow",
       list(entry.container() != nullptr ? entry.container()->allow : Strings()),
       "lets its command weaken the container"},
      {{"private-hosts", runtime_bridge, 2, "The server can reach private addresses"},
       Level::low,
       !entry.private_hosts.empty(),
       "private_hosts",
       list(entry.private_hosts),
       "opens part of the local network"},
      {{"socket-grant", runtime_bridge, 2, "The server can reach a local service"},
       Level::medium,
       !entry.sockets.empty(),
       "sockets",
       list(entry.sockets),
       "gives it whatever that service can do"},
      {{"plain-delivery", runtime_bridge, 1, "The server holds a real credential"},
       Level::medium,
       !plain.empty(),
       "deliver",
       fmt::format(" = \"plain\" ({})", plain),
       "gives it the value in place of a placeholder"},
      {{"dev-mode", self_grant, 4, "Changes are accepted without approval"},
       Level::medium,
       entry.dev,
       "dev",
       " = true",
       "lets its code and tools change unseen"},
      {{"extra-methods", self_grant, 2, "Methods beyond the protocol's are allowed"},
       Level::low,
       !entry.methods.empty(),
       "methods",
       list(entry.methods),
       "passes calls that no tool rule covers"},
      {{"extra-arguments", self_grant, 2, "Undeclared arguments are allowed"},
       Level::low,
       !loose.empty(),
       "extra_args",
       fmt::format(" = true ({})", loose),
       "passes arguments that the pinned schema does not name"},
      {{"free-sampling", self_grant, 6, "The server can prompt the model without asking"},
       Level::low,
       entry.sampling == policy::Mode::allow,
       "sampling",
       " = \"allow\"",
       "lets it use the model unseen"},
      {{"inspection-off", cross_server, 6, "The server's text is not inspected"},
       Level::medium,
       !entry.inspect,
       "inspect",
       " = false",
       "passes poisoned definitions and results unmarked"},
      {{"waiver", cross_server, 3, "A rule is waived"},
       Level::low,
       !waived.empty(),
       "waive",
       fmt::format(" ({})", waived),
       "passes what that rule would flag"},
      {{"dropped-label", cross_server, 10, "The policy drops a label that the grants imply"},
       Level::low,
       relabelled,
       "labels",
       "",
       "hides some of its traffic from the flow rules"},
      {{"reads-only", cross_server, 10, "A tool is exempt from the sequence rule"},
       Level::low,
       !readers.empty(),
       "reads_only",
       fmt::format(" = true ({})", readers),
       "lets it be called after private and untrusted reads"},
      {{"unprotected-files", filesystem, 5, "Protected files are opened"},
       Level::medium,
       !entry.unprotect.empty(),
       "unprotect",
       list(entry.unprotect),
       "lets it reach files that are otherwise hidden or read-only"},
      {{"undo-off", filesystem, 5, "Changes to files cannot be undone"},
       Level::low,
       !entry.undo && !entry.write.empty(),
       "undo",
       " = false",
       "keeps nothing of what it overwrites or deletes"},
      {{"assumed-pkce", authentication, 7, "The issuer does not say that it checks PKCE"},
       Level::low,
       oauth.assume_pkce,
       "oauth.assume_pkce",
       " = true",
       "signs in although a stolen code might be redeemed"},
      {{"omitted-resource", authentication, 7, "Tokens are not bound to the server"},
       Level::low,
       oauth.omit_resource,
       "oauth.omit_resource",
       " = true",
       "asks for tokens that other servers may accept too"},
      {audit::kSecretCommand, Level::low, !commands.empty(), "from",
       fmt::format(" = \"command:\" ({})", commands)},
      {audit::kAnyHost, Level::low, has_any_host(entry), "hosts", " (*)"},
      {audit::kBroadGrant, Level::medium, has_broad_grant, "read or write"},
      {audit::kBroadToken, Level::low, any_secret(is_broad_token), "secrets", " (with no repositories)"},
      {audit::kForeignAccounts, Level::low, any_secret(admits_foreign_accounts), "require_placeholder",
       " = false"},
      {audit::kPlainHttp, Level::high, is_plain_http(entry), "url", " (http://)"},
      {audit::kUnpinnedImage, Level::medium, has_unpinned_image(entry), "command",
       " (an image with no digest)"},
  };
}

std::vector<Weakening> weakenings_of(const policy::ServeSettings& serve, bool no_auth) {
  using enum audit::Pattern;
  const policy::AuthSettings& auth = serve.auth;
  return {
      {{"no-auth", authentication, 7, "Callers of serve are not authenticated"},
       Level::high,
       no_auth,
       "--no-auth",
       "",
       "lets every program on this machine call the servers"},
      {{"shared-audience", authentication, 7, "serve accepts tokens that do not name it"},
       Level::low,
       !auth.audiences.empty(),
       "auth.audiences",
       fmt::format(" ({})", join(auth.audiences, ", ")),
       "accepts a token that whatever else has that audience could pass on"},
      {{"issuer-alias", authentication, 7, "serve accepts tokens under another issuer's name"},
       Level::low,
       !auth.issuer_aliases.empty(),
       "auth.issuer_aliases",
       fmt::format(" ({})", join(auth.issuer_aliases, ", ")),
       "takes that issuer's users for those of auth.issuer"},
      {{"dropped-resource", authentication, 7, "Sign-ins at serve are not bound to one server"},
       Level::low,
       auth.adapter && auth.adapter->drop_resource,
       "auth.adapter.drop_resource",
       " = true",
       "obtains tokens that are good at every served entry"},
      {{"skipped-consent", authentication, 7, "Sign-ins at serve do not ask the user"},
       Level::medium,
       auth.adapter && auth.adapter->skip_consent,
       "auth.adapter.skip_consent",
       " = true",
       "lets a link sign a user in to any allowed redirect URI unseen"},
  };
}

Strings weakening_names() {
  Strings names;
  for (const auto& table : {weakenings_of(policy::Entry()), weakenings_of(policy::ServeSettings(), false)}) {
    for (const Weakening& weakening : table) names.emplace_back(weakening.rule.id);
  }
  return names;
}

}  // namespace bulkhead::managed

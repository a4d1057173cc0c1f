#include "host/needs/offer_rules.h"

#include <algorithm>
#include <cctype>
#include <tuple>

#include "host/needs/grant_proposals.h"
#include "lib/base/files.h"
#include "lib/base/paths.h"
#include "lib/net/address.h"
#include "lib/net/host_grant.h"
#include "lib/net/reserved_ports.h"
#include "lib/sandbox/network.h"
#include "model/flow/labels.h"
#include "model/managed/managed_refusals.h"
#include "model/policy/coverage.h"

namespace bulkhead::learn {
namespace {

// These lead to a cloud's metadata address, which no grant reaches.
constexpr std::string_view kMetadataNames[] = {"metadata", "metadata.google.internal", "metadata.goog",
                                               "instance-data", "instance-data.ec2.internal"};

Result<bool> may_offer_host(const Need& need, const policy::Entry& entry, const Caller& caller) {
  // One host in its normal spelling, and so no wildcard.
  const auto place = net::parse_host_port(need.target);
  if (!entry.has_namespaces() || entry.network != policy::Network::filtered || !place ||
      net::format_host_port(place->host, place->port) != need.target || !net::parse_host_grant(need.target) ||
      std::ranges::count(kMetadataNames, place->host) > 0) {
    return false;
  }
  if (const auto address = net::parse_address(place->host);
      address && !net::within_reach(*address, net::Reach::private_too))
    return false;
  if (has_grant(entry, need)) return false;
  if (!net::is_loopback_host(place->host)) return true;
  // Servers poll for programs that they have just started, and try ports in turn. That is worth a question
  // only where this machine has such a service.
  const Fd reservations = TRY(net::open_reservations(caller.folders));
  const std::set<uint16_t> listening = sandbox::listening_ports();
  const auto ports = net::HostGrant{.port = place->port}.ports();
  return std::ranges::any_of(ports, [&](uint16_t port) { return listening.contains(port); }) &&
         std::ranges::none_of(ports,
                              [&](uint16_t port) { return net::is_reserved(reservations.get(), port); });
}

// The name is the server's choice, so it is shown only if it cannot pass for a sentence.
std::string call_named(const std::string& tool) {
  return is_plain_name(tool) && tool.size() <= 40 ? "its call of " + tool : "a call";
}

// As a person would name them: the project first, then other folders.
Strings granted_paths(const policy::Entry& entry, const Caller& caller, const plan::Launch& launch) {
  const std::string home = real_path(caller.folders.home).value_or(caller.folders.home);
  std::vector<std::tuple<bool, bool, std::string>> ranked;
  for (const plan::Grant& grant :
       plan::resolve_grants(entry, caller, launch).value_or(std::vector<plan::Grant>())) {
    if ((grant.key != "read" && grant.key != "write") || grant.resolved.empty()) continue;
    ranked.emplace_back(!grant.written.contains("${workspace"), !is_folder(grant.resolved),
                        abbreviate_home(grant.resolved, home));
  }
  std::ranges::sort(ranked);
  Strings paths;
  for (const auto& [is_outside_project, is_file, path] : ranked) {
    if (!policy::lists(paths, path)) paths.push_back(path);
  }
  return paths;
}

Strings risks_of_host(const Need& need, const policy::Entry& entry, Strings has) {
  for (const policy::Secret& secret : entry.secrets) {
    if (secret.deliver == policy::Delivery::plain) has.push_back("the secret " + secret.name);
  }
  const net::HostPort place = net::parse_host_port(need.target).value_or(net::HostPort{});
  const auto address = net::parse_address(place.host);
  const bool is_inward = need.key == GrantKey::private_hosts ||
                         (address && !net::within_reach(*address, net::Reach::public_only));
  Strings lines{
      net::is_loopback_host(place.host)
          ? "That is a service on this machine, which may trust whoever reaches it."
      : is_inward   ? "That is on this machine or inside your network, and may trust whoever reaches it."
      : has.empty() ? "It could send there whatever it is given."
                    : fmt::format("It could send there whatever it is given, and {}.", some_of(has))};
  return lines;
}

std::string risk_of_path(const policy::Entry& entry) {
  if ((flow::enforced_labels(entry) & flow::kOutbound) == 0) return "It cannot reach the internet.";
  Strings hosts = entry.hosts;
  hosts.insert(hosts.end(), entry.private_hosts.begin(), entry.private_hosts.end());
  if (hosts.empty() || policy::lists(hosts, "*")) return "It could send what it reads off this machine.";
  return fmt::format("It could send what it reads to {}.", some_of(hosts));
}

}  // namespace

Result<std::optional<Need>> grant_to_offer(const Need& need, const policy::Entry& entry, const Caller& caller,
                                           const plan::Launch& launch) {
  if (entry.local() == nullptr || !is_showable(need) || !managed::allows(entry.imposed, need))
    return std::nullopt;
  if (need.key == GrantKey::remotes)
    return entry.is_agent() && !has_grant(entry, need) ? std::optional(need) : std::nullopt;
  if (need.is_host()) return TRY(may_offer_host(need, entry, caller)) ? std::optional(need) : std::nullopt;
  if (need.key == GrantKey::listen || !need.target.starts_with('/')) return std::nullopt;
  const Review review = TRY(propose({need}, entry, caller, launch));
  if (review.proposals.empty()) return std::nullopt;
  const Need proposed{need.key, review.proposals.front().value};
  const std::string leads_to = where_it_leads(proposed, caller);
  return managed::allows(entry.imposed, {need.key, leads_to}) ? std::optional(proposed) : std::nullopt;
}

Strings question_lines(const Need& need, const std::string& tool, const Strings& private_sources,
                       const policy::Entry& entry, const Caller& caller, const plan::Launch& launch) {
  Strings lines = need.is_host() ? risks_of_host(need, entry, granted_paths(entry, caller, launch))
                                 : Strings{risk_of_path(entry)};
  if (need.is_host() && !private_sources.empty()) {
    // A yes also stands for the flow rules in that call, so the sources belong in the first two lines.
    lines.insert(lines.begin(), fmt::format("It could send private data from {}, in {}.",
                                            some_of(private_sources), call_named(tool)));
  } else {
    lines.front() = fmt::format("It tried that during {}. {}", call_named(tool), lines.front());
  }
  lines.insert(lines.begin(),
               fmt::format("bulkhead: allow {} to {}?", entry.name, action_on_this_machine(need, caller)));
  if (!need.is_host()) lines.emplace_back("A yes starts the server again, with that grant.");
  return lines;
}

Strings agent_question_lines(const Need& need, const std::string& warning, const policy::Entry& entry,
                             const Caller& caller) {
  Strings lines = need.is_host()
                      ? risks_of_host(need, entry, {"all that it can read in the project"})
                      : Strings{"It could change or delete the branches there, and never sees your key."};
  if (need.key == GrantKey::remotes && need.target.starts_with("https://"))
    lines.front() += " It could also connect to the rest of that host, without your login.";
  if (!warning.empty()) lines.insert(lines.begin(), warning);
  lines.insert(lines.begin(),
               fmt::format("bulkhead: allow {} to {}?", entry.name, action_on_this_machine(need, caller)));
  lines.emplace_back("A yes for once holds for five minutes.");
  return lines;
}

std::string some_of(Strings items) {
  constexpr size_t kMostShown = 3;
  const size_t more = items.size() - std::min(items.size(), kMostShown);
  items.resize(items.size() - more);
  for (std::string& item : items) item = visible(item, 100);
  return join(items, ", ") + (more > 0 ? fmt::format(" and {} more", more) : "");
}

bool is_plain_name(const std::string& tool) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '-' || c == '.';
  };
  return !tool.empty() && tool.size() <= 64 && std::ranges::all_of(tool, is_plain);
}

std::string where_it_leads(const Need& need, const Caller& caller) {
  if (need.is_host() || need.key == GrantKey::remotes) return "";
  return real_path(expand_home(need.target, caller.folders.home)).value_or("");
}

}  // namespace bulkhead::learn

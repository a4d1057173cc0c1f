#include "host/packages/staging_area.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <tuple>
#include <utility>

#include "lib/base/files.h"
#include "lib/base/paths.h"
#include "lib/ipc/channel.h"
#include "lib/net/address.h"
#include "lib/net/host_grant.h"
#include "model/managed/binding.h"
#include "model/managed/managed_refusals.h"
#include "model/policy/coverage.h"
#include "model/policy/entry_proxy.h"

namespace bulkhead::packages {
namespace {

constexpr int kMostDiscoveries = 4;  // An index, its files' host, and a redirect or two.

// A name other than localhost. It may resolve to a private address, whereas an address says where it leads.
bool is_remote_name(const std::string& host) {
  const auto grant = net::parse_host_grant(host);
  return grant && grant->kind == net::HostGrant::Kind::name && !net::is_loopback_host(grant->host);
}

bool can_be_granted(const std::string& host) {
  const auto grant = net::parse_host_grant(host);
  if (!grant || host.contains('*')) return false;
  const auto address = net::parse_address(grant->host);
  return !address || net::within_reach(*address, net::Reach::private_too);
}

bool may_be_install_host(const std::string& host, const policy::Entry& server) {
  const policy::Imposed& imposed = server.imposed;
  return imposed.registries ? policy::covers_host(*imposed.registries, host)
                            : managed::allows_host(imposed, host);
}

}  // namespace

Strings hosts_to_offer(const Strings& refused, const policy::Entry& server) {
  Strings hosts;
  for (const std::string& host : refused) {
    if (is_remote_name(host) && may_be_install_host(host, server) &&
        !policy::covers_host(server.install_hosts, host) && std::ranges::count(hosts, host) == 0)
      hosts.push_back(host);
  }
  return hosts;
}

Result<std::unique_ptr<StagingArea>> StagingArea::open(const std::string& folder, const policy::Entry& server,
                                                       RunStep run) {
  const bool has_mounts = server.has_namespaces();
  if (!has_mounts && server.network != policy::Network::unfiltered) {
    return fail_usage(
        "with isolation = \"landlock\" an install cannot be held to the registry. Set network = "
        "\"unfiltered\", or install the server yourself and name its program in `command`");
  }
  TRY(make_folders(parent_path(folder)));
  std::unique_ptr<StagingArea> staging(new StagingArea);
  staging->lock_ = TRY(lock_path(folder + ".lock"));
  staging->folder_ = folder;
  staging->server_ = server;
  staging->run_ = std::move(run);
  TRY(remove_tree(folder));
  for (const auto& [place, name] : {std::pair{&staging->package, file_name(kPackageMountPoint)},
                                    {&staging->work, "work"},
                                    {&staging->settings, "settings"}}) {
    TRY(make_folders(join_path(folder, name)));
    place->outside = TRY(real_path(join_path(folder, name)));
    place->inside = has_mounts ? join_path(parent_path(kPackageMountPoint), name) : place->outside;
  }
  return staging;
}

StagingArea::~StagingArea() {
  if (!folder_.empty()) std::ignore = remove_tree(folder_);
}

std::string StagingArea::credential(const std::string& variable) const {
  return join_path(folder_, variable);
}

Result<> StagingArea::configure(const std::function<Result<Access>()>& read) {
  auto ends = TRY(ipc::Channel::make_pair());
  Process child =
      TRY(fork_process({ends.second.fd()}, [&] { return ends.second.send<Result<Access>>(read()) ? 0 : 1; }));
  ends.second.close();
  auto answer = ends.first.receive<Result<Access>>();
  if (!answer && answer.error().code != EPIPE) return Failure(answer.error());
  if (!answer) return fail("the process that reads the registry settings {}", child.wait().describe());
  if (!*answer) return fail_usage("{}", answer->error().message);
  access = **std::move(answer);
  return {};
}

// A step gets none of the server's grants. It shares only its name and its isolation tier.
policy::Entry StagingArea::step_entry(const Strings& command) const {
  policy::Entry entry{.name = server_.name,
                      .backend = policy::Local{.command = command, .cwd = work.inside},
                      .read = access.read,
                      .env = access.variables,
                      .imposed = {.is_bound = true}};  // What holds for a step is in the server's.
  for (const auto& [variable, host] : access.secret_hosts) {
    entry.secrets.push_back({.name = variable,
                             .from = "file:" + credential(variable),
                             .hosts = host.empty() ? Strings() : Strings{host}});
  }
  if (!server_.has_namespaces()) {
    entry.local()->isolation = policy::Isolation::landlock;
    entry.network = server_.network;
    for (auto& secret : entry.secrets)
      secret = {.name = secret.name, .from = secret.from, .deliver = policy::Delivery::plain};
    return entry;
  }
  policy::copy_network_settings(server_, entry);
  entry.hide = access.hide;
  entry.hosts = discovered_;
  for (const auto& host : server_.install_hosts)
    (policy::covers_host(server_.private_hosts, host) ? entry.private_hosts : entry.hosts).push_back(host);
  // The user's own registry may well be on a private network.
  for (const auto& host : access.hosts)
    (is_remote_name(host) ? entry.private_hosts : entry.hosts).push_back(host);
  if (const auto& registries = server_.imposed.registries) {
    entry.hosts = managed::common_hosts(entry.hosts, *registries);
    entry.private_hosts = managed::common_hosts(entry.private_hosts, *registries);
  }
  return entry;
}

Result<ExitStatus> StagingArea::start(const Strings& command, int output, int errors) {
  using Kind = sandbox::Mount::Kind;
  const Step step{.entry = step_entry(command),
                  .mounts = {{Kind::write, package.outside, package.inside},
                             {Kind::write, work.outside, work.inside},
                             {Kind::read, settings.outside, settings.inside}},
                  .output = output,
                  .errors = errors};
  StepOutcome outcome = TRY(run_(step));
  refused_.clear();
  for (const std::string& host : outcome.refused_hosts) {
    if (!policy::lists(refused_, host)) refused_.push_back(host);
  }
  return outcome.status;
}

Result<> StagingArea::run(const Strings& command, std::string_view action) {
  TRY(output_of(command, action));
  return {};
}

Result<Fd> StagingArea::output_of(const Strings& command, std::string_view action) {
  const std::string path = join_path(folder_, "output");
  const Fd output = TRY(open_file(path, O_WRONLY | O_CREAT | O_TRUNC));
  const ExitStatus status = TRY(start(command, output.get(), STDERR_FILENO));
  if (status.shell_code() == 0) return open_file(path, O_RDONLY);
  return fail("could not {}: {} {}{}", action, file_name(command.front()), status.describe(),
              was_refused() ? ". " + describe_refusals() : "");
}

std::string StagingArea::describe_refusals() const {
  const auto is_barred = [&](const std::string& host) { return !may_be_install_host(host, server_); };
  if (const auto barred = std::ranges::find_if(refused_, is_barred); barred != refused_.end())
    return fmt::format("It was refused {}, which {} does not allow", visible(*barred, 300),
                       managed::source());
  std::string grants;
  for (const std::string& host : refused_) {
    if (!can_be_granted(host)) continue;
    // A host that is granted already was refused for its address.
    const bool is_private = policy::covers_host(server_.install_hosts, host);
    grants += fmt::format(" --{} {}", is_private ? "private-host" : "install-host", shell_quote(host));
  }
  const std::string fix =
      server_.ad_hoc ? "add to `bulkhead run`:" : "run: bulkhead allow " + shell_quote(server_.name);
  return fmt::format("An install reaches only your registry, so it was refused {}{}",
                     visible(join(refused_, ", "), 300),
                     grants.empty() ? "" : fmt::format(". To allow that, {}{}", fix, visible(grants, 600)));
}

bool StagingArea::succeeds_quietly(const Strings& command) {
  const auto nowhere = open_file("/dev/null", O_WRONLY);
  if (!nowhere) return false;
  const auto status = start(command, nowhere->get(), nowhere->get());
  return status && status->shell_code() == 0;
}

bool StagingArea::discover_hosts(const Strings& probe) {
  for (int round = 0; round <= kMostDiscoveries; ++round) {
    if (succeeds_quietly(probe)) return true;
    const size_t known = discovered_.size();
    for (const auto& host : refused_) {
      if (!is_remote_name(host) || (server_.imposed.registries && !may_be_install_host(host, server_)) ||
          std::ranges::find(discovered_, host) != discovered_.end())
        continue;
      say("the registry uses {}", host);
      discovered_.push_back(host);
    }
    if (discovered_.size() == known) break;
  }
  return false;
}

}  // namespace bulkhead::packages

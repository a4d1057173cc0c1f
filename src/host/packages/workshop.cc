#include "host/packages/workshop.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "lib/base/files.h"
#include "lib/base/paths.h"
#include "lib/net/host_grant.h"
#include "lib/net/url.h"

namespace bulkhead::packages {
namespace {

constexpr int kMostDiscoveries = 4;  // An index, its files' host, and a redirect or two.

JsonObject map_to_json(const std::map<std::string, std::string>& map) {
  JsonObject object;
  for (const auto& [key, value] : map) object[key] = value;
  return object;
}

std::map<std::string, std::string> map_member(const Json& json, std::string_view key) {
  std::map<std::string, std::string> map;
  for (const auto& item : object_member(json, key))
    map[item.key()] = string_member(member(json, key), item.key());
  return map;
}

Json access_to_json(const Result<Access>& access) {
  if (!access) return JsonObject{{"error", access.error().message}};
  return JsonObject{{"hosts", to_json_array(access->hosts)},
                    {"variables", map_to_json(access->variables)},
                    {"secret_hosts", map_to_json(access->secret_hosts)},
                    {"read", to_json_array(access->read)}};
}

// Any other grant is explicit about where it leads.
bool is_remote_name(const std::string& host) {
  const auto grant = net::parse_host_grant(host);
  return grant && grant->kind == net::HostGrant::Kind::name && !net::is_loopback_host(grant->host);
}

}  // namespace

Result<std::string> host_of(std::string_view url) {
  const auto parsed = net::parse_url(url);
  if (!parsed) return fail("a registry in your configuration is not an http or https URL");
  return net::format_host_port(parsed->host, parsed->port);
}

Result<std::unique_ptr<Workshop>> Workshop::open(const std::string& folder, const policy::Entry& server,
                                                 RunStep run) {
  const bool has_mounts = server.has_namespaces();
  if (!has_mounts && server.network != policy::Network::unfiltered) {
    return fail_usage(
        "with isolation = \"landlock\" an install cannot be held to the registry. Set network = "
        "\"unfiltered\", or install the server yourself and name its program in `command`");
  }
  TRY(make_folders(parent_path(folder)));
  std::unique_ptr<Workshop> workshop(new Workshop);
  workshop->lock_ = TRY(lock_path(folder + ".lock"));
  workshop->folder_ = folder;
  workshop->server_ = server;
  workshop->run_ = std::move(run);
  TRY(remove_tree(folder));
  for (const auto& [place, name] : {std::pair{&workshop->package, file_name(kTreePlace)},
                                    {&workshop->work, "work"},
                                    {&workshop->settings, "settings"}}) {
    TRY(make_folders(join_path(folder, name)));
    place->outside = TRY(real_path(join_path(folder, name)));
    place->inside = has_mounts ? join_path(parent_path(kTreePlace), name) : place->outside;
  }
  return workshop;
}

Workshop::~Workshop() {
  if (!folder_.empty()) std::ignore = remove_tree(folder_);
}

std::string Workshop::credential(const std::string& variable) const { return join_path(folder_, variable); }

Result<> Workshop::configure(const std::function<Result<Access>()>& read) {
  Pipe pipe = TRY(make_pipe());
  Process child = TRY(fork_process({pipe.write.get()}, [&] {
    return write_all(pipe.write.get(), to_json(access_to_json(read()))) ? 0 : 1;
  }));
  pipe.write.close();
  const auto answer = parse_json(TRY(read_all(pipe.read.get(), kFileLimit)));
  if (!answer) return fail("the process that reads the registry settings {}", child.wait().describe());
  if (member(*answer, "error").is_string()) return fail_usage("{}", string_member(*answer, "error"));
  access = {strings_member(*answer, "hosts"), map_member(*answer, "variables"),
            map_member(*answer, "secret_hosts"), strings_member(*answer, "read")};
  return {};
}

Result<> Workshop::grant_registry(const std::string& url) {
  access.hosts.push_back(TRY(host_of(url)));
  return {};
}

// Nothing of the server's entry but its name and its tier.
policy::Entry Workshop::step_entry(const Strings& command) const {
  policy::Entry entry{.name = server_.name,
                      .backend = policy::Local{.command = command, .cwd = work.inside},
                      .read = access.read,
                      .env = access.variables};
  for (const auto& [variable, host] : access.secret_hosts) {
    entry.secrets.push_back({.name = variable, .from = "file:" + credential(variable), .hosts = {host}});
  }
  if (!server_.has_namespaces()) {
    entry.local()->isolation = policy::Isolation::landlock;
    entry.network = server_.network;
    for (auto& secret : entry.secrets)
      secret = {.name = secret.name, .from = secret.from, .deliver = policy::Delivery::plain};
    return entry;
  }
  entry.hosts = discovered_;
  // The user's own registry may well be on a private network.
  for (const auto& host : access.hosts)
    (is_remote_name(host) ? entry.private_hosts : entry.hosts).push_back(host);
  return entry;
}

Result<ExitStatus> Workshop::start(const Strings& command, int output, int errors) {
  using Kind = sandbox::Mount::Kind;
  const Step step{.entry = step_entry(command),
                  .mounts = {{Kind::write, package.outside, package.inside},
                             {Kind::write, work.outside, work.inside},
                             {Kind::read, settings.outside, settings.inside}},
                  .output = output,
                  .errors = errors};
  StepOutcome outcome = TRY(run_(step));
  refused_ = std::move(outcome.refused_hosts);
  return outcome.status;
}

Result<> Workshop::run(const Strings& command, std::string_view action) {
  TRY(output_of(command, action));
  return {};
}

Result<std::string> Workshop::output_of(const Strings& command, std::string_view action) {
  const std::string path = join_path(folder_, "output");
  const Fd output = TRY(open_file(path, O_WRONLY | O_CREAT | O_TRUNC));
  const ExitStatus status = TRY(start(command, output.get(), STDERR_FILENO));
  if (status.shell_code() == 0) return read_file(path);
  const std::string refusal =
      refused_.empty() ? ""
                       : fmt::format(". An install reaches only your registry, so it was refused {}",
                                     visible(join(refused_, ", "), 300));
  return fail("could not {}: {} {}{}", action, file_name(command.front()), status.describe(), refusal);
}

bool Workshop::succeeds_quietly(const Strings& command) {
  const auto nowhere = open_file("/dev/null", O_WRONLY);
  if (!nowhere) return false;
  const auto status = start(command, nowhere->get(), nowhere->get());
  return status && status->shell_code() == 0;
}

bool Workshop::discover_hosts(const Strings& probe) {
  for (int round = 0; round <= kMostDiscoveries; ++round) {
    if (succeeds_quietly(probe)) return true;
    const size_t known = discovered_.size();
    for (const auto& host : refused_) {
      if (!is_remote_name(host) || std::ranges::find(discovered_, host) != discovered_.end()) continue;
      say("the registry uses {}", host);
      discovered_.push_back(host);
    }
    if (discovered_.size() == known) break;
  }
  return false;
}

}  // namespace bulkhead::packages

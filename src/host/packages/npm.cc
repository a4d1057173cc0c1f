#include <sys/stat.h>

#include <algorithm>
#include <set>
#include <utility>

#include "host/manifests/manifest_reader.h"
#include "host/packages/installer.h"
#include "host/packages/npm_program.h"
#include "host/packages/npm_release_dates.h"
#include "host/packages/package_data.h"
#include "host/packages/package_rules.h"
#include "host/packages/package_tree.h"
#include "host/packages/script_downloads.h"
#include "host/plan/interpreters.h"
#include "lib/base/files.h"
#include "lib/base/paths.h"
#include "model/launcher/program_header.h"

namespace bulkhead::packages {
namespace {

using manifests::Format;
using manifests::Reader;

bool has_install_scripts(const Json& resolution) {
  return std::ranges::any_of(object_member(resolution, "packages"), [](const auto& package) {
    return bool_member(package.value(), "hasInstallScript");
  });
}

class NpmInstaller : public Installer {
 public:
  explicit NpmInstaller(const Invocation& invocation) : invocation_(invocation) {
    invocation_.runtime_folder = invocation.chosen_folder("node");
  }

  Result<> set_up(StagingArea& staging, const Json& /*pinned*/) override {
    TRY(staging.configure([&] { return configure_npm(invocation_, staging); }));
    const std::string settings = TRY(read_beneath(staging.settings.outside, "npmrc"));
    if (settings.contains("\nregistry=")) return {};
    Fd url = TRY(staging.output_of(npm(staging, {"config", "get", "registry"}), "find npm's registry"));
    const auto registry = TRY(Reader().parse<manifests::Registry>(Format::npm_registry, std::move(url)));
    staging.default_registry = registry.host;
    TRY(staging.configure([&] { return configure_npm(invocation_, staging); }));
    staging.access.hosts.push_back(registry.host);
    return {};
  }

  Result<Json> resolve(StagingArea& staging) override {
    TRY(replace_file(join_path(staging.package.outside, "package.json"), "{}"));
    Strings command = resolving(staging, {"--"});
    command.insert(command.end(), specs().begin(), specs().end());
    TRY(staging.run(command, "resolve " + specs().front()));
    // Where peer dependencies conflict, npm's first lock can be one that its own `ci` rejects. A second
    // pass completes it.
    TRY(staging.run(resolving(staging, {"--prefer-offline"}), "resolve " + specs().front()));
    Fd file = TRY(open_beneath(staging.package.outside, "package-lock.json"));
    auto lock = TRY(Reader().parse<manifests::NpmLock>(Format::npm_lock, std::move(file)));
    return JsonObject{{"packages", std::move(lock.packages)}};
  }

  // npm's --before is not enough: it takes a release that has no date, and one that a shrinkwrap file names.
  Result<std::string> check_ages(StagingArea& staging, const Json& resolution,
                                 const std::string& cutoff) override {
    if (!path_exists(join_path(staging.package.outside, "package-lock.json"))) {
      // One run of npm fetches what most of the packages say of themselves. With --before, that has the
      // dates.
      Strings command = npm(staging, {"install", "--package-lock-only", "--ignore-scripts",
                                      "--prefix=" + join_path(staging.work.inside, "dates"),
                                      "--before=" + format_time(unix_milliseconds()), "--"});
      command.insert(command.end(), specs().begin(), specs().end());
      staging.succeeds_quietly(command);
    }
    ReleaseDates dates(join_path(staging.work.outside, "cache"));
    std::string latest;
    for (const Resolved& one : releases_of(invocation_.request, resolution)) {
      if (one.is_bundled) continue;
      const std::string name = one.release.name.substr(one.release.name.find(':') + 1);
      const std::string shown = visible(fmt::format("{} {}", name, one.release.version), 300);
      if (dates.of(name, one.release.version).empty() && name_in_spec(name) == name) {
        auto output = staging.output_of(npm(staging, {"view", "--json", "--", name, "name", "time"}),
                                        "ask for the dates of " + name);
        if (!output) return fail_for_age(invocation_.entry, "bulkhead " + output.error().message);
        dates.add(*std::move(output));
      }
      const std::string date = dates.of(name, one.release.version);
      if (date.empty()) return fail_for_age(invocation_.entry, "the registry gives no date for " + shown);
      if (date > cutoff)
        return fail_for_age(invocation_.entry,
                            fmt::format("{} was published on {}", shown, date.substr(0, 10)));
      latest = std::max(latest, date);
    }
    return latest;
  }

  Result<Unpacked> unpack(StagingArea& staging, const Json& resolution) override {
    const std::string& tree = staging.package.outside;
    const Json& packages = member(resolution, "packages");
    TRY(replace_file(join_path(tree, "package.json"), to_pretty_json(member(packages, ""))));
    TRY(replace_file(
        join_path(tree, "package-lock.json"),
        to_pretty_json(JsonObject{{"lockfileVersion", 3}, {"requires", true}, {"packages", packages}})));
    const auto download = [&] {
      return staging.run(npm(staging, {"ci", "--ignore-scripts"}), "download " + specs().front());
    };
    auto downloaded = download();
    if (!downloaded && staging.was_refused() &&
        staging.discover_hosts(npm(staging, {"cache", "add", "--", specs().front()}))) {
      downloaded = download();
    }
    TRY(std::move(downloaded));

    // npm installs an optional package only where it fits the machine. Its hash in the lock still binds it.
    std::set<std::string, std::less<>> undigested{"package.json", "package-lock.json",
                                                  "node_modules/.package-lock.json"};
    for (const auto& package : object_member(resolution, "packages")) {
      if (bool_member(package.value(), "optional")) undigested.emplace(package.key());
    }
    std::string digest = TRY(digest_contents(tree, [&](std::string_view path) {
      return undigested.contains(path) || path.ends_with("node_modules/.bin");
    }));
    return Unpacked{"any", std::move(digest)};
  }

  // Install scripts are the first of a package's code to run, so the credentials are removed before them.
  Result<JsonObject> finish(StagingArea& staging, const Json& resolution) override {
    if (!has_install_scripts(resolution)) return JsonObject();
    const bool has_cached_tools = staging.access.has_login && TRY(cache_script_tools(staging, resolution));
    TRY(remove_tree(join_path(staging.settings.outside, "login")));
    logged_in_ = false;
    Variables& variables = staging.access.variables;
    variables.merge(download_settings(invocation_));
    variables["HOME"] = join_path(staging.package.inside, kScriptsHome);
    TRY(make_folders(join_path(staging.package.outside, kScriptsHome)));
    const std::string prefix = parent_path(parent_path(invocation_.find_tool("node")));
    if (path_exists(prefix + "/include/node/node.h"))
      variables["npm_package_config_node_gyp_nodedir"] = prefix;

    // A script's own npx inherits this choice. Online it asks the registry, which would now refuse it.
    const auto ran = staging.run(npm(staging, {"ci", has_cached_tools ? "--offline" : "--prefer-offline"}),
                                 "run the install scripts of " + specs().front());
    if (!ran && staging.was_refused()) return Failure(ran.error());
    if (!ran)
      return fail("{}. If the server works without them, add --ignore-scripts after npx",
                  ran.error().message);
    TRY(tidy_scripts_home(staging.package.outside));
    return JsonObject();
  }

  // An install script may compile an add-on for one version of Node.
  std::string runtime(const Json& resolution) const override {
    if (!has_install_scripts(resolution)) return {};
    const std::string node = invocation_.find_tool("node");
    struct stat status{};
    ::stat(node.c_str(), &status);
    return fmt::format("{} {}", node, status.st_size);
  }

  bool can_still_run(const Tree& /*tree*/) const override { return true; }

  Result<> add_command(const Tree& tree, const std::string& place, Prepared& prepared) const override {
    prepared.path_prefix = join_path(place, "node_modules/.bin");
    const std::string node = invocation_.tool("node");
    // For the programs that the server starts in turn.
    if (node.starts_with('/') && !plan::is_system_program(node))
      prepared.path_prefix += ":" + parent_path(node);
    if (place != tree.path) mount_downloads(invocation_, tree.path, prepared.mounts);
    if (const std::string options = invocation_.source("node-options"); !options.empty()) {
      prepared.variables["NODE_OPTIONS"] = options;
    }
    const auto program = TRY(find_npm_program(tree.path, invocation_.request));
    if (!program) {
      prepared.command = {invocation_.tool(invocation_.request.program)};
      return {};
    }
    // Naming Node outright lets `exec = []` work, and spares starting env.
    const std::string script = TRY(read_beneath(tree.path, program->script, 256));
    if (const auto flags = launcher::node_flags(script)) {
      prepared.command = {node};
      prepared.command.insert(prepared.command.end(), flags->begin(), flags->end());
    }
    prepared.command.push_back(join_path(place, program->script));
    if (place == tree.path || invocation_.data_key.empty()) return {};
    for (const auto& folder : data_folders(invocation_.caller.folders, invocation_.data_key, *program)) {
      TRY(mount_data(folder.data, join_path(tree.path, folder.code), join_path(place, folder.code),
                     prepared.mounts));
    }
    return {};
  }

 private:
  const Strings& specs() const { return invocation_.request.specs; }

  // Fetches what the scripts give to npx, as in `npx only-allow pnpm`, while npm still has the credentials.
  // Returns whether there was any.
  Result<bool> cache_script_tools(StagingArea& staging, const Json& resolution) const {
    Reader reader;
    std::set<std::string> tools;
    for (const auto& package : object_member(resolution, "packages")) {
      if (!bool_member(package.value(), "hasInstallScript")) continue;
      auto manifest = open_beneath(staging.package.outside,
                                   fmt::format("{}/package.json", std::string_view(package.key())));
      if (!manifest) continue;  // It is optional, and for another platform.
      const auto named = TRY(reader.parse<manifests::Names>(Format::npm_script_tools, std::move(*manifest)));
      tools.insert(named.items.begin(), named.items.end());
    }
    for (const std::string& tool : tools) {
      // The name is the parser's word, and a git URL would have npm run code. A tool that is not in the
      // registry may be a program of the tree's own.
      if (!is_package_command({"npx", "--", tool}) || !parse_request({"npx", "--", tool})) continue;
      // npx reads a shorter form of the metadata than an install does. With --no, and a prefix that
      // holds no package, it stops after that.
      staging.succeeds_quietly(npm(staging, {"exec", "--no", "--prefix=" + staging.settings.inside,
                                             "--package=" + tool, "--call=true"}));
      staging.succeeds_quietly(
          npm(staging, {"install", "--ignore-scripts", "--prefix=" + join_path(staging.work.inside, "tools"),
                        "--", tool}));
    }
    return !tools.empty();
  }

  Strings resolving(const StagingArea& staging, const Strings& arguments) const {
    Strings command = npm(staging, {"install", "--package-lock-only", "--ignore-scripts"});
    if (const std::string cutoff = release_cutoff(invocation_.entry); !cutoff.empty()) {
      const NpmSettings own = parse_npmrc(read_beneath(staging.settings.outside, "npmrc").value_or(""), {});
      std::string before = own.contains("before") ? own.at("before") : "";
      if (const auto days =
              own.contains("min-release-age") ? parse_integer(own.at("min-release-age")) : std::nullopt;
          days && before.empty())
        before = format_time(unix_milliseconds() - (std::clamp<int64_t>(*days, 0, 10'000) * 86'400'000));
      command.push_back("--before=" + earlier_cutoff(before, cutoff));
    }
    command.insert(command.end(), arguments.begin(), arguments.end());
    return command;
  }

  Strings npm(const StagingArea& staging, const Strings& arguments) const {
    Strings command{
        invocation_.tool("npm"), "--prefix=" + staging.package.inside,
        "--userconfig=" + join_path(staging.settings.inside, logged_in_ ? "login/npmrc" : "npmrc")};
    command.insert(command.end(), arguments.begin(), arguments.end());
    return command;
  }

  Invocation invocation_;
  bool logged_in_ = true;
};

}  // namespace

std::unique_ptr<Installer> make_npm_installer(const Invocation& invocation) {
  return std::make_unique<NpmInstaller>(invocation);
}

}  // namespace bulkhead::packages

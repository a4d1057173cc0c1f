#include <sys/stat.h>

#include <algorithm>
#include <set>

#include "host/packages/data.h"
#include "host/packages/installer.h"
#include "host/packages/npm_program.h"
#include "host/packages/package_tree.h"
#include "lib/base/files.h"
#include "lib/base/paths.h"

namespace bulkhead::packages {
namespace {

bool has_install_scripts(const Json& resolution) {
  return std::ranges::any_of(object_member(resolution, "packages"), [](const auto& package) {
    return bool_member(package.value(), "hasInstallScript");
  });
}

// npm's own lock, less what says nothing about the code.
Result<Json> resolution_from_lock(const Json& lock) {
  JsonObject packages = object_member(lock, "packages");
  for (auto& package : packages) {
    if (!package.value().is_object()) return fail("npm wrote a lock file that bulkhead cannot read");
    if (!member(package.value(), "resolved").is_null()) {
      return fail(
          "{} does not come from a registry (or npm is older than version 9), so it cannot be pinned. "
          "Install the server yourself and name its program in `command`",
          visible(package.key(), 200));
    }
    for (const char* key : {"license", "funding", "deprecated"}) package.value().get_object().erase(key);
  }
  return JsonObject{{"packages", std::move(packages)}};
}

// The words after "node" in a script's first line. Empty if it is not a Node script.
std::optional<Strings> node_flags(std::string_view script) {
  if (!script.starts_with("#!")) return std::nullopt;
  std::optional<Strings> flags;
  for (const std::string_view word : split(trim(script.substr(2, script.find('\n') - 2)), ' ')) {
    if (flags && !word.empty()) flags->emplace_back(word);
    if (!flags && file_name(word) == "node") flags.emplace();
  }
  return flags;
}

class NpmInstaller : public Installer {
 public:
  explicit NpmInstaller(const Invocation& invocation) : invocation_(invocation) {}

  Result<> set_up(Workshop& workshop, const Json& /*pinned*/) override {
    TRY(workshop.configure([&] { return configure_npm(invocation_, workshop); }));
    const std::string settings = TRY(read_beneath(workshop.settings.outside, "npmrc"));
    if (settings.contains("\nregistry=")) return {};
    const std::string url =
        TRY(workshop.output_of(npm(workshop, {"config", "get", "registry"}), "find npm's registry"));
    return workshop.grant_registry(std::string(trim(url)));
  }

  Result<Json> resolve(Workshop& workshop) override {
    TRY(replace_file(join_path(workshop.package.outside, "package.json"), "{}"));
    Strings command = npm(workshop, {"install", "--package-lock-only", "--ignore-scripts", "--"});
    command.insert(command.end(), specs().begin(), specs().end());
    TRY(workshop.run(command, "resolve " + specs().front()));
    const std::string lock = TRY(read_beneath(workshop.package.outside, "package-lock.json"));
    return resolution_from_lock(TRY(parse_json(lock)));
  }

  Result<Unpacked> unpack(Workshop& workshop, const Json& resolution) override {
    const std::string& tree = workshop.package.outside;
    const Json& packages = member(resolution, "packages");
    TRY(replace_file(join_path(tree, "package.json"), to_pretty_json(member(packages, ""))));
    TRY(replace_file(
        join_path(tree, "package-lock.json"),
        to_pretty_json(JsonObject{{"lockfileVersion", 3}, {"requires", true}, {"packages", packages}})));
    const auto download = [&] {
      return workshop.run(npm(workshop, {"ci", "--ignore-scripts"}), "download " + specs().front());
    };
    auto downloaded = download();
    if (!downloaded && workshop.was_refused() &&
        workshop.discover_hosts(npm(workshop, {"cache", "add", "--", specs().front()}))) {
      downloaded = download();
    }
    TRY(std::move(downloaded));

    // npm installs an optional package only where it fits the machine. Its hash in the lock still binds it.
    std::set<std::string, std::less<>> local{"package.json", "package-lock.json",
                                             "node_modules/.package-lock.json"};
    for (const auto& package : object_member(resolution, "packages")) {
      if (bool_member(package.value(), "optional")) local.emplace(package.key());
    }
    std::string digest = TRY(digest_contents(tree, [&](std::string_view path) {
      return local.contains(path) || path.ends_with("node_modules/.bin");
    }));
    return Unpacked{"any", std::move(digest)};
  }

  // The first time that any package's code runs, so the credentials go before it.
  Result<JsonObject> finish(Workshop& workshop, const Json& resolution) override {
    if (!has_install_scripts(resolution)) return JsonObject();
    TRY(remove_tree(join_path(workshop.settings.outside, "login")));
    logged_in_ = false;
    const std::string prefix = parent_path(parent_path(invocation_.find_tool("node")));
    if (path_exists(prefix + "/include/node/node.h"))
      workshop.access.variables["npm_package_config_node_gyp_nodedir"] = prefix;
    const auto ran =
        workshop.run(npm(workshop, {"ci", "--offline"}), "run the install scripts of " + specs().front());
    if (!ran)
      return fail("{}. If the server works without them, add --ignore-scripts after npx",
                  ran.error().message);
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

  Result<> compose(const Tree& tree, const std::string& place, Prepared& prepared) const override {
    prepared.path_prefix = join_path(place, "node_modules/.bin");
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
    if (const auto flags = node_flags(script)) {
      prepared.command = {invocation_.tool("node")};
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

  Strings npm(const Workshop& workshop, const Strings& arguments) const {
    Strings command{
        invocation_.tool("npm"), "--prefix=" + workshop.package.inside,
        "--userconfig=" + join_path(workshop.settings.inside, logged_in_ ? "login/npmrc" : "npmrc")};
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

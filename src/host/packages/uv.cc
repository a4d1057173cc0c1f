#include <gnu/libc-version.h>
#include <sys/utsname.h>

#include <algorithm>
#include <iterator>
#include <set>
#include <utility>

#include "host/manifests/manifest_reader.h"
#include "host/packages/installer.h"
#include "host/packages/package_rules.h"
#include "host/packages/package_tree.h"
#include "lib/base/files.h"
#include "lib/base/paths.h"
#include "model/policy/coverage.h"

namespace bulkhead::packages {
namespace {

using manifests::Format;
using manifests::Reader;

Json resolution_of(const manifests::Requirements& compiled, const std::string& python) {
  JsonArray requirements;
  for (const manifests::Requirement& item : compiled.items)
    requirements.push_back(JsonObject{{"requirement", item.line}, {"hashes", to_json_array(item.hashes)}});
  return JsonObject{{"python", python}, {"requirements", std::move(requirements)}};
}

Result<std::string> requirements_text(const Json& resolution) {
  std::string text;
  for (const Json& package : array_member(resolution, "requirements")) {
    std::string line = string_member(package, "requirement");
    for (const auto& hash : strings_member(package, "hashes")) line += " --hash=" + hash;
    if (name_in_spec(line).empty() || line.find_first_of("\r\n") != std::string::npos) {
      return fail("the lock has a requirement that is not one: {}", visible(line, 200));
    }
    text += line + '\n';
  }
  return text;
}

// The files that the digest leaves out, since they differ between honest installs of one resolution: uv's
// own records, and whatever was built on this machine.
Result<std::set<std::string, std::less<>>> undigested_files(const std::string& tree,
                                                            const std::string& site) {
  std::set<std::string, std::less<>> local{"_virtualenv.py", "_virtualenv.pth"};
  const Strings names = TRY(list_folder(join_path(tree, site)));
  Reader reader;
  for (const auto& name : names) {
    if (!name.ends_with(".dist-info")) continue;
    for (const char* note : {"RECORD", "INSTALLER", "REQUESTED", "direct_url.json", "uv_cache.json"}) {
      local.insert(join_path(name, note));
    }
    if (!path_exists(fmt::format("{}/{}/{}/uv_build.json", tree, site, name))) continue;
    Fd record = TRY(open_beneath(tree, fmt::format("{}/{}/RECORD", site, name)));
    const auto built = TRY(reader.parse<manifests::Names>(Format::wheel_record, std::move(record)));
    local.insert(built.items.begin(), built.items.end());
  }
  return local;
}

// An interpreter that is not the system's, and its libraries. Not all of its prefix, which may be ~/.local.
Strings interpreter_grants(const std::string& interpreter) {
  const std::string real = real_path(interpreter).value_or("");
  const std::string libraries = real_path(parent_path(parent_path(real)) + "/lib").value_or("");
  if (real.empty() || is_within(real, "/usr") || libraries.empty()) return {};
  Strings grants{real, libraries};
  if (interpreter != real) grants.push_back(interpreter);
  const std::string named = parent_path(parent_path(interpreter)) + "/lib";
  if (named != libraries && real_path(named).value_or("") == libraries) grants.push_back(named);
  return grants;
}

class UvInstaller : public Installer {
 public:
  explicit UvInstaller(const Invocation& invocation) : invocation_(invocation) {}

  Result<> set_up(StagingArea& staging, const Json& pinned) override {
    invocation_.runtime_folder = invocation_.chosen_folder("uv");
    TRY(staging.configure([&] { return configure_uv(invocation_, staging); }));
    offer_chosen_python(staging.access);
    if (const std::string cutoff = release_cutoff(invocation_.entry); !cutoff.empty()) {
      std::string& newest = staging.access.variables["UV_EXCLUDE_NEWER"];
      newest = earlier_cutoff(newest, cutoff);
    }
    TRY(make_environment(staging, string_member(pinned, "python")));
    Strings from_index;
    for (const auto& spec : specs()) {
      const size_t scheme = spec.find("https://");
      if (scheme != std::string::npos)
        staging.access.hosts.push_back(
            TRY(host_of(spec.substr(scheme, spec.find('/', scheme + 8) - scheme))));
      if (!spec.contains("://")) from_index.push_back(name_in_spec(spec));
    }
    // A server with no wheel cannot serve as the probe. Building it will need setuptools, which has one.
    if (from_index.empty() || !TRY(probe(staging, from_index))) TRY(probe(staging, {"setuptools"}));
    return {};
  }

  Result<Json> resolve(StagingArea& staging) override {
    const Strings command = TRY(pip(
        staging, join(specs(), "\n"),
        {"compile", "--universal", "--generate-hashes", "--no-header", "--no-annotate", "--color=never"}));
    Fd output =
        TRY(staging.output_of(command, fmt::format("resolve {} for Python {}", specs().front(), python_)));
    return resolution_of(
        TRY(Reader().parse<manifests::Requirements>(Format::requirements, std::move(output))), python_);
  }

  // uv leaves out each file that is newer, or has no date. So all that is pinned must come up again.
  Result<std::string> check_ages(StagingArea& staging, const Json& resolution,
                                 const std::string& cutoff) override {
    const policy::Entry& entry = invocation_.entry;
    if (staging.access.variables.contains("UV_FIND_LINKS"))
      return fail_for_age(entry, "find-links gives no dates");
    std::string pinned;
    for (const Json& package : array_member(resolution, "requirements")) {
      const std::string line = string_member(package, "requirement");
      if (!line.substr(name_in_spec(line).size()).starts_with("==") || line.contains('\n'))
        return fail_for_age(entry, fmt::format("no index gives a date for {}", visible(line, 200)));
      pinned += line + '\n';
    }
    const Strings command =
        TRY(pip(staging, pinned,
                {"compile", "--universal", "--no-deps", "--generate-hashes", "--no-header", "--no-annotate",
                 "--color=never", "--exclude-newer=" + cutoff}));
    auto output = staging.output_of(command, "find such releases of the pinned versions");
    if (!output) return fail_for_age(entry, "bulkhead " + output.error().message);
    Strings old_files;
    for (const auto& item :
         TRY(Reader().parse<manifests::Requirements>(Format::requirements, *std::move(output))).items)
      old_files.insert(old_files.end(), item.hashes.begin(), item.hashes.end());
    for (const Json& package : array_member(resolution, "requirements")) {
      if (!policy::lists_all(old_files, strings_member(package, "hashes")))
        return fail_for_age(entry, fmt::format("a file of {} is newer, or has no date",
                                               visible(string_member(package, "requirement"), 200)));
    }
    return cutoff;
  }

  Result<Unpacked> unpack(StagingArea& staging, const Json& resolution) override {
    const std::string requirements = TRY(requirements_text(resolution));
    // The tree is read-only when it runs, so Python could never keep what it compiles.
    const Strings command =
        TRY(pip(staging, requirements, {"install", "--no-deps", "--compile-bytecode", "-r"}));
    TRY(staging.run(command, "install " + specs().front()));

    const std::string& tree = staging.package.outside;
    if (real_path(join_path(tree, site_)).value_or("") != join_path(tree, site_)) {
      return fail("the install of {} replaced its own site-packages", specs().front());
    }
    const auto local = TRY(undigested_files(tree, site_));
    std::string digest = TRY(digest_contents(join_path(tree, site_), [&](std::string_view path) {
      return local.contains(path) || file_name(path) == "__pycache__";
    }));
    utsname system{};
    ::uname(&system);
    return Unpacked{
        fmt::format("{}-glibc{}-{}", system.machine, ::gnu_get_libc_version(), file_name(parent_path(site_))),
        std::move(digest)};
  }

  Result<JsonObject> finish(StagingArea& /*staging*/, const Json& /*resolution*/) override {
    return JsonObject{{"interpreter", interpreter_},
                      {"resolved", real_path(interpreter_).value_or("")},
                      {"read", to_json_array(interpreter_grants(interpreter_))}};
  }

  std::string runtime(const Json& /*resolution*/) const override { return {}; }

  bool can_still_run(const Tree& tree) const override {
    return real_path(string_member(tree.facts, "interpreter")).value_or("?") ==
           string_member(tree.facts, "resolved");
  }

  Result<> add_command(const Tree& tree, const std::string& place, Prepared& prepared) const override {
    prepared.read = strings_member(tree.facts, "read");
    prepared.path_prefix = join_path(place, "bin");
    const std::string program = "bin/" + invocation_.request.program;
    if (!path_exists(join_path(tree.path, program)) || invocation_.request.program.empty())
      return no_such_program(tree);
    // uv's launchers start with a line for the shell, which Python reads as a string.
    const std::string start = read_beneath(tree.path, program, 256).value_or("");
    if (start.starts_with("#!") && start.contains("python"))
      prepared.command = {join_path(place, "bin/python")};
    prepared.command.push_back(join_path(place, program));
    return {};
  }

 private:
  const Strings& specs() const { return invocation_.request.specs; }

  // uv looks for a Python on PATH, where a shim would be out of the sandbox's sight.
  void offer_chosen_python(Access& access) const {
    const std::string folder = invocation_.chosen_folder("python3");
    access.variables["PATH"] = (folder.empty() ? "" : folder + ":") + invocation_.search_path();
    if (folder.empty()) return;
    std::ranges::copy(interpreter_grants(join_path(folder, "python3")), std::back_inserter(access.read));
  }

  // The interpreter is noted before any package's code could change what the environment says.
  Result<> make_environment(StagingArea& staging, const std::string& pinned_python) {
    auto& variables = staging.access.variables;
    const std::string wanted = expand_home(variables["UV_PYTHON"], invocation_.caller.folders.home);
    variables.erase("UV_PYTHON");
    if (wanted.starts_with('/'))
      std::ranges::copy(interpreter_grants(real_path(wanted).value_or(wanted)),
                        std::back_inserter(staging.access.read));
    const auto venv = [&](const std::string& python) {
      Strings command{invocation_.tool("uv"), "venv", "--quiet", "--relocatable", "--allow-existing",
                      staging.package.inside};
      if (!python.empty())
        command.push_back("--python=" +
                          (python.starts_with('/') ? real_path(python).value_or(python) : python));
      return command;
    };
    if (!wanted.empty() || pinned_python.empty() || !staging.succeeds_quietly(venv(pinned_python))) {
      const auto made = staging.run(venv(wanted), "find a Python");
      if (!made) return fail("{}. To get one: uv python install {}", made.error().message, wanted);
    }
    const std::string& tree = staging.package.outside;
    interpreter_ = TRY(read_link(join_path(tree, "bin/python")));
    const Strings libraries = TRY(list_folder(join_path(tree, "lib")));
    if (libraries.size() != 1) return fail("uv made an environment that bulkhead does not understand");
    site_ = fmt::format("lib/{}/site-packages", libraries.front());
    python_ = libraries.front().substr(
        std::min(libraries.front().find_first_of("0123456789"), libraries.front().size()));
    return {};
  }

  Result<Strings> pip(const StagingArea& staging, const std::string& requirements,
                      const Strings& arguments) const {
    TRY(replace_file(join_path(staging.settings.outside, "requirements.txt"), requirements));
    Strings command{invocation_.tool("uv"), "pip"};
    command.insert(command.end(), arguments.begin(), arguments.end());
    command.push_back(join_path(staging.settings.inside, "requirements.txt"));
    command.push_back("--python=" + join_path(staging.package.inside, "bin/python"));
    command.insert(command.end(), staging.access.arguments.begin(), staging.access.arguments.end());
    return command;
  }

  Result<bool> probe(StagingArea& staging, const Strings& names) const {
    // Unlike `compile --no-deps`, an install has to fetch the file itself.
    const Strings command = TRY(pip(
        staging, join(names, "\n"),
        {"install", "--no-deps", "--no-build", "--target=" + join_path(staging.work.inside, "probe"), "-r"}));
    const auto kept = staging.access.variables;
    staging.access.variables["UV_HTTP_RETRIES"] = "0";
    const bool found = staging.discover_hosts(command);
    staging.access.variables = kept;
    return found;
  }

  Failure no_such_program(const Tree& tree) const {
    Strings programs = list_folder(join_path(tree.path, "bin")).value_or(Strings());
    std::erase_if(programs, [](const std::string& name) {
      return name.contains("activate") || name.starts_with("python") || name.ends_with(".bat");
    });
    return fail_usage("{} has no program '{}'. Name one of those installed ({}): uvx --from {} PROGRAM",
                      specs().front(), invocation_.request.program, visible(join(programs, ", "), 300),
                      shell_quote(specs().front()));
  }

  Invocation invocation_;
  std::string interpreter_;
  std::string python_;
  std::string site_;
};

}  // namespace

std::unique_ptr<Installer> make_uv_installer(const Invocation& invocation) {
  return std::make_unique<UvInstaller>(invocation);
}

}  // namespace bulkhead::packages

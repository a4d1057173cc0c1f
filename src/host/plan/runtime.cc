#include <algorithm>
#include <map>

#include "host/plan/interpreters.h"
#include "host/plan/layouts.h"
#include "host/plan/plan_draft.h"
#include "lib/base/files.h"
#include "lib/base/paths.h"
#include "lib/base/process.h"

namespace bulkhead::plan {
namespace {

constexpr int kMostInterpreters = 4;  // As the kernel.
constexpr std::string_view kSystemSearchPath = "/usr/local/bin:/usr/bin:/bin";

// What launchers have set up for the words that follow them.
struct Setting {
  std::string folder;
  std::string search_path;  // Empty for the launch's own.
  std::string python_path;
};

// Makes visible what a command needs in order to start, and notes the files that the kernel will execute.
class Discovery {
 public:
  explicit Discovery(Draft& draft, std::string folder) : draft_(draft), folder_(std::move(folder)) {}

  Result<std::string> look_up(const std::string& name) const;
  Result<> add_program(const std::string& path, int depth = 0);
  Result<> add_script(const std::string& path);
  Result<> add_allowed(const std::string& written);
  // `program` is where the first word was found; empty if that is up to a launcher.
  Result<> add_arguments(const Strings& words, const std::string& program, const Setting& setting);
  Setting first_setting() const;

  Code code;
  Strings executables;
  // Words with a relative path, spelled for another working folder. By their distance from the command's end.
  std::map<size_t, std::string> respelled;

 private:
  std::string mounted_source(const std::string& path) const;
  Result<Trail> add_file(const std::string& path);
  Result<> add_interpreter(const Trail& script, const std::string& interpreter, int depth);
  Failure unreachable(const std::string& what, const Trail& trail) const;
  std::string path_in(const Strings& words, PathArgument argument, const Setting& setting);
  Result<> add_launched(const Strings& words, const Launcher& launcher, Setting setting);
  Result<> add_env_command(const Launcher& env, Setting setting);
  Result<> add_uv_command(const Launcher& uv, const std::string& start, Setting setting);
  void add_project(const std::string& project, std::string_view manifest, const std::string& named);
  std::string note_module(const std::string& name, const Strings& folders);

  Draft& draft_;
  std::string folder_;
};

// Where on the host a path is, if this launch mounts it from elsewhere.
std::string Discovery::mounted_source(const std::string& path) const {
  const Mount* mount = draft_.mount_at(path);
  if (mount == nullptr || mount->source == mount->target || mount->kind == Mount::Kind::file ||
      std::ranges::count(draft_.launch.mounts, mount->target, &Mount::target) == 0) {
    return "";
  }
  const std::string source = mount->source + path.substr(mount->target.size());
  return !mount->source.empty() && path_exists(source) ? source : "";
}

Result<std::string> Discovery::look_up(const std::string& name) const {
  if (name.contains('/')) return join_path(folder_, name);
  if (auto found = find_program(name, draft_.search_path())) return *found;
  if (auto found = find_program(name, kSystemSearchPath)) return *found;
  return Failure(Error{
      fmt::format("cannot find the program {}: install it, or give its full path", visible(name)), ENOENT});
}

Failure Discovery::unreachable(const std::string& what, const Trail& trail) const {
  return fail_usage(
      "{} needs {}, which is not granted, and which a server could have chosen or is not code. If you trust "
      "it, add: {}",
      draft_.show(what), draft_.show(trail.path),
      draft_.allow_command("read", file_name(parent_path(trail.path)) == "bin"
                                       ? parent_path(parent_path(trail.path))
                                       : trail.path));
}

Result<Trail> Discovery::add_file(const std::string& path) {
  Trail trail = follow(path);
  if (!trail.is_file()) return system_failure(trail.exists() ? EACCES : trail.error, "run " + visible(path));
  // Each name on the way may be part of an installation, up to the first that a server could redirect.
  const Trail::Link* distrusted = draft_.first_distrusted_link(trail);
  for (const Trail::Link& link : trail.links) {
    imply_installation(draft_, link.path);
    if (link.path.contains("/node_modules/")) imply_package(draft_, link.path);
    if (&link == distrusted) break;
  }
  if (distrusted == nullptr) imply_installation(draft_, trail.path);
  if (!imply(draft_, trail)) return unreachable(path, trail);
  return trail;
}

Result<> Discovery::add_interpreter(const Trail& script, const std::string& interpreter, int depth) {
  if (depth >= kMostInterpreters) return system_failure(ELOOP, "run " + visible(script.path));
  std::string path = TRY(look_up(interpreter));
  if (!draft_.is_distrusted(script.path)) return add_program(path, depth + 1);

  // A server may have written this name, so it leads only to what is visible anyway.
  if (!interpreter.contains('/') && !draft_.shows_host(follow(path).path))
    path = find_program(interpreter, kSystemSearchPath).value_or(path);
  const Trail trail = follow(path);
  if (!draft_.shows_host(trail.path)) return unreachable(script.path, trail);
  draft_.add_links(trail);
  executables.push_back(trail.path);
  if (const Header header = read_header(trail.path); !header.loader.empty())
    return add_interpreter(script, header.loader, depth + 1);
  return {};
}

Result<> Discovery::add_program(const std::string& path, int depth) {
  const std::string source = mounted_source(path);
  const Trail trail = TRY(source.empty() ? add_file(path) : follow(source));
  const Mount* mount = draft_.mount_at(path);
  const bool moved = !source.empty() && is_within(trail.path, mount->source);
  executables.push_back(moved ? mount->target + trail.path.substr(mount->source.size()) : trail.path);

  const Header header = read_header(trail.path);
  if (depth == 0 && code.program.empty()) {
    code.program = trail.path;
    if (!header.interpreter.empty() && source.empty()) TRY(add_script(trail.path));
  } else if (source.empty() && trail.path.contains("/node_modules/")) {
    imply_package(draft_, trail.path);
  }
  for (const std::string* next : {&header.loader, &header.interpreter, &header.through_env}) {
    if (!next->empty()) TRY(add_interpreter(trail, *next, depth));
  }
  return {};
}

// What is no file is left for the interpreter to make sense of.
Result<> Discovery::add_script(const std::string& path) {
  if (!mounted_source(path).empty()) return {};
  Trail trail = follow(path);
  if (trail.is_folder()) trail = follow(path + "/package.json");
  if (trail.error == ENOENT) trail = follow(path + ".js");
  if (!trail.is_file()) return {};
  if (draft_.first_distrusted_link(trail) != nullptr) TRY(add_file(path));

  const Header header = read_header(trail.path);
  const bool is_shell =
      trail.path.ends_with(".sh") || header.interpreter.ends_with("sh") || header.through_env.ends_with("sh");
  const bool has_package =
      (!is_shell || trail.path.contains("/node_modules/")) && draft_.first_distrusted_link(trail) == nullptr;
  code.package = has_package ? imply_package(draft_, trail.path) : "";
  code.script = trail.path;
  if (!imply(draft_, trail)) return unreachable(path, trail);
  return {};
}

Result<> Discovery::add_allowed(const std::string& written) {
  const std::string name = TRY(draft_.fill_in(written));
  const auto path = look_up(name);
  if (!path)
    return fail_usage("exec names {}, which is not installed: install it, or take it off the list",
                      visible(written));
  const Trail trail = follow(*path);
  if (!trail.is_folder()) return add_program(*path, 1);
  if (draft_.first_distrusted_link(trail) != nullptr) return unreachable(*path, trail);
  executables.push_back(trail.path);
  return {};
}

Setting Discovery::first_setting() const {
  const policy::Entry& entry = draft_.entry;
  Setting setting{.folder = folder_};
  if (const auto given = entry.env.find("PYTHONPATH"); given != entry.env.end()) {
    setting.python_path = draft_.fill_in(given->second).value_or("");
  } else if (std::ranges::count(entry.pass_env, "PYTHONPATH") > 0) {
    setting.python_path = draft_.caller.environment.get("PYTHONPATH");
  }
  return setting;
}

std::string Discovery::path_in(const Strings& words, PathArgument argument, const Setting& setting) {
  const std::string& word = words[argument.at];
  std::string name = word.substr(argument.offset);
  if (const size_t end = name.find(".py:"); end != std::string::npos) name.resize(end + 3);
  const std::string path = join_path(setting.folder, name);
  if (const Trail trail = follow(path); trail.exists() && !name.starts_with('/') && setting.folder == folder_)
    respelled[words.size() - argument.at] =
        std::string(word).replace(argument.offset, name.size(), trail.path);
  return path;
}

// Notes each visible copy of a Python module, and returns the first. The command names no path, so nothing
// is implied.
std::string Discovery::note_module(const std::string& name, const Strings& folders) {
  const std::string path = replace_all(name, ".", "/");
  std::string first;
  for (const std::string& folder : folders) {
    for (const char* ending : {"/__main__.py", "/__init__.py", ".py"}) {
      const Trail file = follow(fmt::format("{}/{}{}", folder, path, ending));
      if (!file.is_file() || !draft_.shows_host(file.path)) continue;
      const std::string relative = path + ending;
      code.others.push_back(follow(join_path(folder, relative.substr(0, relative.find('/')))).path);
      const std::string package = folder.ends_with("-packages") ? "" : find_package(draft_, file.path);
      if (!package.empty() && draft_.shows_host(package)) code.others.push_back(package);
      if (first.empty()) first = file.path;
      break;
    }
  }
  return first;
}

// `named` is the folder in the command that led to the project, if one did. Only that implies a grant.
void Discovery::add_project(const std::string& project, std::string_view manifest, const std::string& named) {
  const Trail file = follow(manifest, project);
  if (const Trail way = follow(named); !named.empty() && draft_.first_distrusted_link(way) == nullptr &&
                                       (way.path == project || !draft_.is_distrusted(project))) {
    if (imply(draft_, follow(project))) draft_.add_links(way);
  }
  if (!draft_.shows_host(file.path)) return;
  code.script = file.path;
  code.package = project;
  code.others.push_back(project);  // A script from elsewhere may yet take its place.
}

Result<> Discovery::add_env_command(const Launcher& env, Setting setting) {
  for (const std::string& variable : env.variables) {
    const std::string value = variable.substr(variable.find('=') + 1);
    if (variable.starts_with("PATH=")) setting.search_path = value;
    if (variable.starts_with("PYTHONPATH=")) setting.python_path = value;
  }
  std::string name = env.command[0];
  if (name.contains('/')) {
    name = path_in(env.command, {}, setting);
  } else if (!setting.search_path.empty()) {
    name = find_program(name, setting.search_path).value_or(name);
  }
  const std::string program = TRY(look_up(name));
  if (!is_system_program(code.program)) code.others.push_back(code.program);
  code = {.others = code.others};
  TRY(add_program(program));
  return add_arguments(env.command, program, setting);
}

// Nothing in the project's .venv is noted: uv makes and changes it as it starts.
Result<> Discovery::add_uv_command(const Launcher& uv, const std::string& start, Setting setting) {
  constexpr std::string_view kManifest = "pyproject.toml";
  const bool is_named = uv.project.at != 0 || uv.folder.at != 0;
  const bool is_path = uv.command[0].contains('/') && !uv.command[0].contains(".venv/");
  const std::string project = find_project(draft_, follow(start).path, kManifest);
  if (!project.empty()) {
    // Otherwise it may be only the project that the user works in.
    const bool has_script = is_path || find_code_arguments(uv.command).script != 0;
    if (uv.project.at != 0 || (!has_script && (is_named || has_python_script(project, uv.command[0]))))
      add_project(project, kManifest, is_named ? start : "");
    setting.python_path += fmt::format(":{0}:{0}/src", project);
  }
  if (is_path) TRY(add_script(path_in(uv.command, {}, setting)));
  TRY(add_arguments(uv.command, "", setting));
  // Failing that, uv looks for another Python.
  if (!project.empty() && draft_.shows_host(project)) std::ignore = add_file(project + "/.venv/bin/python");
  return {};
}

Result<> Discovery::add_launched(const Strings& words, const Launcher& launcher, Setting setting) {
  if (launcher.folder.at != 0) setting.folder = path_in(words, launcher.folder, setting);
  if (launcher.kind == Launcher::Kind::env) return add_env_command(launcher, setting);
  const bool is_named = launcher.project.at != 0;
  const std::string start = is_named ? path_in(words, launcher.project, setting) : setting.folder;
  if (!is_folder(start)) return {};
  if (launcher.kind == Launcher::Kind::uv) return add_uv_command(launcher, start, setting);

  const std::string project = find_project(draft_, follow(start).path, "package.json");
  const auto is_script = [&](const std::string& word) { return has_npm_script(project, word); };
  if (!project.empty() && std::ranges::any_of(launcher.command, is_script))
    add_project(project, "package.json", is_named ? start : "");
  return {};
}

Result<> Discovery::add_arguments(const Strings& words, const std::string& program, const Setting& setting) {
  if (const Launcher launcher = read_launcher(words); launcher.kind != Launcher::Kind::none) {
    return program.empty() ? Result<>() : add_launched(words, launcher, setting);
  }
  const CodeArguments arguments = find_code_arguments(words);
  for (const size_t at : arguments.preloaded) {
    if (!words[at].starts_with('.') && !words[at].starts_with('/')) continue;
    Code before = code;
    TRY(add_script(path_in(words, {at}, setting)));
    before.others.push_back(code.script);
    code = std::move(before);
  }
  if (arguments.script != 0) TRY(add_script(path_in(words, {arguments.script}, setting)));

  const Strings modules =
      arguments.module.empty() ? console_script_modules(code.script) : Strings{arguments.module};
  if (modules.empty()) return {};
  Strings folders;
  if (!arguments.module.empty()) folders.push_back(setting.folder);
  for (const std::string_view folder : split(setting.python_path, ':')) {
    if (!folder.empty()) folders.push_back(join_path(setting.folder, folder));
  }
  // A venv's Python is a link to its base.
  for (const std::string& file : {program, arguments.module.empty() ? code.script : code.program}) {
    if (!program.empty()) std::ranges::copy(python_libraries(file), std::back_inserter(folders));
  }
  for (const std::string& name : modules) {
    const std::string file = note_module(name, folders);
    if (!arguments.module.empty() && !file.empty()) code.script = file;
  }
  return {};
}

Result<Trail> named_folder(const Draft& draft) {
  const std::string path = TRY(draft.locate(draft.entry.cwd().empty() ? "." : draft.entry.cwd()));
  return follow(path);
}

Strings runner_command(const Launch& launch, const Strings& command) {
  Strings words = {launch.runner};
  words.insert(words.end(), command.end() - launch.runner_arguments, command.end());
  return words;
}

Result<Strings> expanded_command(const Draft& draft) {
  Strings command = draft.launch.command;
  if (!command.empty()) return command;
  for (const std::string& word : draft.entry.command()) {
    std::string expanded = TRY(draft.fill_in(word));
    command.push_back(std::move(expanded));
  }
  if (command.empty()) return fail_usage("{} has no command to run", visible(draft.entry.name));
  return command;
}

// `folder` is the entry's `cwd`, or else the caller's working folder.
void choose_working_folder(Draft& draft, const Trail& folder) {
  const auto holds = [&](const std::string& path) { return is_within(folder.path, path); };
  const bool is_granted =
      std::ranges::any_of(draft.granted, holds, &Mount::target) || std::ranges::any_of(draft.code, holds);
  if (draft.entry.cwd().empty() ? !is_granted : !draft.has_mounts() && !draft.shows_host(folder.path)) {
    draft.plan.working_folder = variable_of(draft.plan, "HOME");
    return;
  }
  draft.plan.working_folder = folder.path;
  const Mount* mount = draft.mount_at(folder.path);
  const bool is_there =
      folder.path == "/" ||
      (mount != nullptr && (mount->target == folder.path || mount->source == mount->target));
  if (!is_there && !is_within(draft.home.path, folder.path) &&
      (mount == nullptr || std::ranges::count(draft.launch.mounts, mount->target, &Mount::target) == 0)) {
    draft.add(Mount::Kind::empty, folder.path);
  }
}

}  // namespace

Result<Code> add_command(Draft& draft) {
  Strings command = TRY(expanded_command(draft));
  const Trail folder = TRY(named_folder(draft));
  Discovery discovery(draft, folder.path);
  const std::string program = TRY(discovery.look_up(command[0]));
  TRY(discovery.add_program(program));
  TRY(discovery.add_arguments(command, program, discovery.first_setting()));
  if (!draft.launch.runner.empty())
    TRY(discovery.add_arguments(runner_command(draft.launch, command), "", discovery.first_setting()));
  Code code = discovery.code;

  if (draft.entry.exec) {
    for (const std::string& written : *draft.entry.exec) TRY(discovery.add_allowed(written));
    draft.plan.executables = discovery.executables;
  }
  choose_working_folder(draft, folder);
  if (draft.plan.working_folder != folder.path) {
    for (const auto& [from_end, word] : discovery.respelled) command[command.size() - from_end] = word;
  }
  // The folders that "." and ".." pass through may not exist inside.
  draft.plan.program = program.contains("/.") && follow(fold_path(program)).path == follow(program).path
                           ? fold_path(program)
                           : program;
  if (command[0].contains('/')) command[0] = draft.plan.program;
  draft.plan.arguments = std::move(command);
  return code;
}

// For a package that may not be installed yet.
Result<Code> add_runner_code(Draft& draft) {
  const Strings command = TRY(expanded_command(draft));
  const Trail folder = TRY(named_folder(draft));
  Discovery discovery(draft, folder.path);
  TRY(discovery.add_arguments(runner_command(draft.launch, command), "", discovery.first_setting()));
  return discovery.code;
}

}  // namespace bulkhead::plan

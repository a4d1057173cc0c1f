#include "model/managed/server_identity.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <optional>
#include <span>

#include "lib/base/paths.h"
#include "lib/net/host_grant.h"
#include "lib/net/url.h"
#include "model/launcher/launched_code.h"
#include "model/launcher/launcher_grammar.h"
#include "model/launcher/package_request.h"
#include "model/launcher/run_line.h"
#include "model/profiles/profile.h"

namespace bulkhead::managed {
namespace {

// Also those within a shell script, a list, or an option's value.
Strings words_within(const Strings& command) {
  constexpr std::string_view kSeparators = " \t\r\n;&|()`=,";
  Strings words;
  for (std::string text : command) {
    std::erase_if(text, [](char c) { return c == '"' || c == '\'' || c == '\\'; });
    for (size_t start = 0; (start = text.find_first_not_of(kSeparators, start)) != std::string::npos;) {
      const size_t end = std::min(text.find_first_of(kSeparators, start), text.size());
      words.push_back(text.substr(start, end - start));
      start = end;
    }
  }
  return words;
}

void add_url(std::string_view text, Traits& traits) {
  const auto url = net::parse_url(text);
  if (!url) return;
  traits.insert("url:" + net::format_host_port(url->host, 0));
  traits.insert("url:" + net::format_host_port(url->host, url->port));
}

// A bare name may be a package of either kind, its program, or a Python module.
void add_name(std::string_view word, Traits& traits) {
  const std::string name = packages::name_in_spec(word);
  if (name.empty()) return;
  traits.insert("npm:" + ascii_lower(name));
  if (name.starts_with('@')) return;
  const std::string module = name.substr(0, name.find('.'));
  traits.insert({"program:" + name, "python:" + module, pypi_trait(name), pypi_trait(module)});
}

// "tool-1.2.3.tgz" and "tool-1.2.3-py3-none-any.whl" are releases of "tool".
std::string_view without_version(std::string_view file) {
  for (size_t dash = file.find('-'); dash != std::string_view::npos && dash + 1 < file.size();
       dash = file.find('-', dash + 1)) {
    if (std::isdigit(static_cast<unsigned char>(file[dash + 1])) != 0) return file.substr(0, dash);
  }
  return file;
}

// The packages whose folders the path leads through, the innermost last.
Strings packages_around(std::string_view path) {
  const std::string folded = fold_path(path);
  const auto parts = split(folded, '/');
  Strings found;
  for (size_t at = 0; at + 1 < parts.size(); ++at) {
    const std::string_view next = parts[at + 1];
    if (parts[at] == "site-packages" || parts[at] == "dist-packages")
      found.push_back(pypi_trait(next.substr(0, next.find('.'))));
    if (parts[at] != "node_modules" || next.starts_with('.')) continue;
    const bool is_scoped = next.starts_with('@') && at + 2 < parts.size();
    found.push_back(
        ascii_lower(is_scoped ? fmt::format("npm:{}/{}", next, parts[at + 2]) : fmt::format("npm:{}", next)));
  }
  return found;
}

void add_word(std::string_view word, bool may_be_program, Traits& traits) {
  if (word.starts_with("-m")) word.remove_prefix(2);
  if (const size_t alias = word.rfind("npm:"); alias != std::string_view::npos)
    add_name(word.substr(alias + 4), traits);
  add_name(word, traits);
  add_url(word, traits);
  if (!word.contains('/') || word.starts_with('@')) return;
  for (std::string& package : packages_around(word)) traits.insert(std::move(package));
  if (!may_be_program) return;
  const std::string folded = fold_path(word.substr(0, word.find_first_of("#?")));
  add_name(file_name(folded), traits);
  add_name(without_version(file_name(folded)), traits);
}

// A profile lists the forms in which one server is published.
void add_profile(const profiles::Profile& profile, Traits& traits) {
  traits.insert("profile:" + profile.name);
  traits.insert(profile.matches.begin(), profile.matches.end());
}

// The package that is installed, which for "alias@npm:package" is the second.
std::string trait_of_spec(packages::Ecosystem ecosystem, std::string_view spec) {
  const std::string name = packages::name_in_spec(spec);
  if (ecosystem == packages::Ecosystem::uv) return spec.contains("://") ? "" : pypi_trait(name);
  const std::string_view rest = spec.substr(name.size());
  return "npm:" + ascii_lower(rest.starts_with("@npm:") ? packages::name_in_spec(rest.substr(5)) : name);
}

// `npx -p PACKAGE node x.js` installs the package, and runs something else.
bool runs_own_program(const packages::Request& request, const std::string& trait) {
  const std::string& program = request.program;
  if (program.empty()) return true;
  if (program.contains('/')) return false;
  if (request.ecosystem == packages::Ecosystem::uv && pypi_trait(program) == trait) return true;
  if (trait.ends_with("/" + program) || trait == "npm:" + program) return true;
  const auto profile = profiles::profile_matching(trait);
  return profile && std::ranges::count(profile->matches, "program:" + program) > 0;
}

void identify_package(const packages::Request& request, Identity& identity) {
  for (const std::string& spec : request.specs) {
    const std::string trait = trait_of_spec(request.ecosystem, spec);
    identity.asks_for.push_back({trait.empty() ? spec : trait});
  }
  identity.has_extras = request.specs.size() > 1;
  const std::string own = trait_of_spec(request.ecosystem, request.specs.front());
  if (!own.empty() && runs_own_program(request, own)) identity.is.insert(own);
}

void identify_image(const Strings& command, Identity& identity) {
  const auto line = container::parse_run_line(command);
  if (!line || line->image.empty()) return identity.asks_for.push_back({"image:", ":unknown"});
  Release image = image_release(line->image.front());
  if (image.version.empty()) image.version = ":latest";
  identity.may_be.insert(image.name);
  if (std::ranges::count(line->options, "entrypoint", &container::RunOption::name) == 0)
    identity.is.insert(image.name);
  identity.asks_for.push_back(std::move(image));
}

// A user can give any file any name, so only root's files prove anything by theirs.
void identify_local_code(const Findings& findings, Identity& identity) {
  const std::string& code = findings.script.empty() ? findings.program : findings.script;
  if (code.empty()) return;
  const Strings around = packages_around(code);
  if (!around.empty() && around.back().starts_with("npm:")) {
    const auto manifest = std::ranges::find(findings.manifests, around.back(), &Release::name);
    identity.asks_for.push_back(manifest != findings.manifests.end() ? *manifest
                                                                     : Release{around.back(), "unknown"});
  }
  if (!findings.is_roots) return;
  identity.is.insert({"program:" + code, fmt::format("program:{}", file_name(code))});
  if (findings.script.empty() || findings.script == findings.program)
    identity.is.insert(fmt::format(
        "program:{}", file_name((findings.instead.empty() ? findings.command : findings.instead).front())));
  if (!around.empty()) identity.is.insert(around.back());
}

// Such as "--max-old-space-size=4096". It can name neither a file nor a module.
bool is_plain_option(std::string_view word) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("-_=.").contains(c);
  };
  const auto has = [&](std::string_view part) { return word.contains(part); };
  constexpr std::array kLoading = {"require", "import", "load", "file", "path", "config", "snapshot"};
  const bool has_joined_value = word.size() > 2 && std::string_view("rIMC").contains(word[1]);
  return word.starts_with('-') && !has_joined_value && std::ranges::all_of(word, is_plain) &&
         std::ranges::none_of(kLoading, has);
}

bool holds_options(std::string_view variable) {
  return variable == "NODE_OPTIONS" || variable.ends_with("JAVA_OPTIONS") || variable == "JAVA_TOOL_OPTIONS";
}

bool can_load_code(std::string_view variable) {
  constexpr auto kLoading = std::to_array<std::string_view>(
      {"NODE_PATH", "PYTHONPATH", "PYTHONHOME", "PYTHONUSERBASE", "PYTHONPYCACHEPREFIX", "BASH_ENV",
       "CLASSPATH", "PERL5LIB", "PERL5OPT", "RUBYLIB", "RUBYOPT", "DOTNET_STARTUP_HOOKS"});
  return variable.starts_with("LD_") || holds_options(variable) || std::ranges::count(kLoading, variable) > 0;
}

bool are_plain_options(std::string_view text) {
  return std::ranges::all_of(split(text, ' '),
                             [](std::string_view word) { return word.empty() || is_plain_option(word); });
}

// A repository chooses what is there.
bool is_in_project(std::string_view written, const Findings& findings) {
  const std::string path = expand_home(written, findings.home);
  if (!path.starts_with('/')) return !path.starts_with("${env:");
  return !findings.workspace.empty() && is_within(fold_path(path), findings.workspace);
}

std::string find_loading_variable(const policy::Entry& entry, const Findings& findings) {
  for (const auto& [name, value] : entry.env) {
    const auto is_projects = [&](std::string_view folder) { return is_in_project(folder, findings); };
    if (name == "PATH" && std::ranges::any_of(split(value, ':'), is_projects)) return name;
    if (can_load_code(name) && !(holds_options(name) && are_plain_options(value))) return name;
  }
  for (const policy::Secret& secret : entry.secrets) {
    if (can_load_code(secret.name)) return secret.name;
  }
  const auto passed = std::ranges::find_if(entry.pass_env, can_load_code);
  return passed != entry.pass_env.end() ? *passed : "";
}

std::string find_other_code(const policy::Entry& entry, const Findings& findings,
                            const std::optional<packages::Request>& request) {
  const Strings& command = findings.instead.empty() ? findings.command : findings.instead;
  if (command.empty()) return "";
  if (const std::string name = find_loading_variable(entry, findings); !name.empty())
    return "the variable " + name;
  // bulkhead takes node, uv or the engine from where the command says.
  if (request || entry.container() != nullptr) {
    for (const std::string& program : {command.front(), request ? request->choice("python") : ""}) {
      if (program.contains('/') && is_in_project(program, findings)) return program;
    }
  }
  if (request) {
    for (const auto& [flag, value] : request->sources) {
      if (flag == "node-options" && !are_plain_options(value)) return "--node-options";
    }
    return findings.lacks_own_program ? request->program + ", which is no program of the package," : "";
  }
  const size_t script = launcher::find_code_arguments(command).script;
  for (size_t at = 1; at < script; ++at) {
    const std::string& word = command[at];
    if (!is_plain_option(word) && !(at == 1 && (word == "run" || word == "exec"))) return word;
  }
  return "";
}

std::string find_installer(std::span<const std::string> words) {
  using enum launcher::Family;
  for (; !words.empty(); words = words.subspan(1)) {
    const auto line = launcher::parse_command_line(words, {npm_package, pypi_package, uv_run});
    if (!line || line->operand == 0) continue;
    const auto adds_packages = [](const launcher::GivenOption& option) {
      return option.name.starts_with("--with") || option.is(launcher::Use::with);
    };
    if (line->launcher->family != uv_run || std::ranges::any_of(line->options, adds_packages))
      return std::string(file_name(words.front()));
  }
  return "";
}

}  // namespace

Identity identify_server(const policy::Entry& entry, const Findings& findings) {
  Identity identity;
  if (entry.is_agent()) return identity;  // Its arguments are a prompt, which may mention anything.
  const bool is_installed = entry.local() != nullptr && findings.instead.empty();
  const auto request =
      is_installed ? packages::parse_request(findings.command).value_or(std::nullopt) : std::nullopt;
  if (entry.remote() != nullptr) {
    add_url(findings.url, identity.is);
  } else if (entry.container() != nullptr) {
    identify_image(findings.command, identity);
  } else if (request) {
    identify_package(*request, identity);
    identity.own_installer = find_installer(words_within(request->arguments));
  } else {
    identify_local_code(findings, identity);
    identity.own_installer =
        find_installer(words_within(findings.instead.empty() ? findings.command : findings.instead));
  }
  for (const std::string& trait : Traits(identity.is)) {
    if (const auto profile = profiles::profile_matching(trait))
      identity.is.insert("profile:" + profile->name);
  }

  Traits& traits = identity.may_be;
  traits.insert(identity.is.begin(), identity.is.end());
  identity.other_code = find_other_code(entry, findings, request);
  if (!identity.other_code.empty()) identity.is.clear();
  // A package's arguments are mostly folders, which may be named after anything.
  const auto own_words =
      findings.command.end() - static_cast<ptrdiff_t>(request ? request->arguments.size() : 0);
  for (const std::string& word : words_within({findings.command.begin(), own_words}))
    add_word(word, true, traits);
  for (const std::string& word : words_within({own_words, findings.command.end()}))
    add_word(word, false, traits);
  for (const std::string& word : words_within(findings.instead)) add_word(word, true, traits);
  for (const std::string& path : findings.other_code) add_word(path, false, traits);
  for (const std::string& path : {findings.program, findings.script}) {
    add_word(path, true, traits);
    if (!path.empty()) traits.insert("program:" + path);
  }
  for (const Release& manifest : findings.manifests) traits.insert(manifest.name);
  for (const std::string& trait : Traits(traits)) {
    if (const auto profile = profiles::profile_matching(trait)) add_profile(*profile, traits);
  }
  if (const auto named = profiles::profile_named(entry.profile)) add_profile(*named, traits);
  return identity;
}

}  // namespace bulkhead::managed

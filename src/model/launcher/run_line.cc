#include "model/launcher/run_line.h"

#include <algorithm>

#include "lib/base/paths.h"

namespace bulkhead::container {
namespace {

constexpr std::string_view kFlags =
    " interactive tty rm init read-only quiet privileged no-healthcheck sig-proxy replace ";
constexpr std::string_view kValued =
    " add-host attach cap-add cap-drop cgroupns cpu-shares cpus cpuset-cpus device dns dns-option dns-search"
    " entrypoint env env-file expose gpus group-add hostname ipc label log-driver log-opt memory memory-swap"
    " mount name net network network-alias pid pids-limit platform publish pull security-opt shm-size"
    " stop-signal stop-timeout tmpfs ulimit user userns uts volume volumes-from workdir ";
constexpr std::string_view kShortForms =
    " a:attach c:cpu-shares e:env h:hostname i:interactive l:label m:memory p:publish q:quiet t:tty u:user"
    " v:volume w:workdir ";
constexpr std::string_view kEngineOptions = " -H --host -c --context --connection --url -l --log-level ";

bool is_listed(std::string_view list, std::string_view name) {
  return !name.contains(' ') && list.contains(fmt::format(" {} ", name));
}

std::string long_form(char letter) {
  const size_t at = kShortForms.find(fmt::format(" {}:", letter));
  if (at == std::string_view::npos) return {};
  return std::string(kShortForms.substr(at + 3, kShortForms.find(' ', at + 1) - at - 3));
}

Failure unknown_run_option(std::string_view option) {
  return fail_usage(
      "bulkhead cannot tell what `run {}` would let the container reach; remove it from the command",
      visible(option, 40));
}

// Reads the option at `at`, or the cluster such as "-ie", and leaves `at` on its last word.
Result<> take_options(const Strings& command, size_t& at, std::vector<RunOption>& options) {
  const std::string& word = command[at];
  if (word.starts_with("--")) {
    const size_t equals = word.find('=');
    RunOption option{.name = word.substr(2, equals == std::string::npos ? equals : equals - 2)};
    if (!is_listed(kFlags, option.name) && !is_listed(kValued, option.name)) {
      return unknown_run_option("--" + option.name);
    }
    if (equals != std::string::npos) option.value = word.substr(equals + 1);
    options.push_back(std::move(option));
  } else {
    for (size_t i = 1; i < word.size(); ++i) {
      options.push_back({.name = long_form(word[i])});
      if (options.back().name.empty()) return unknown_run_option(fmt::format("-{}", word[i]));
      if (is_listed(kFlags, options.back().name)) continue;
      if (i + 1 < word.size()) options.back().value = word.substr(word[i + 1] == '=' ? i + 2 : i + 1);
      break;
    }
  }
  RunOption& last = options.back();
  if (last.value || is_listed(kFlags, last.name)) return {};
  if (++at == command.size()) return fail_usage("`run --{}` lacks its value", last.name);
  last.value = command[at];
  return {};
}

}  // namespace

Strings RunLine::words() const {
  Strings all = engine;
  all.emplace_back("run");
  for (const auto& option : options) all.push_back(option.word());
  all.insert(all.end(), image.begin(), image.end());
  return all;
}

bool is_engine_command(const Strings& command) {
  return !command.empty() && (file_name(command[0]) == "docker" || file_name(command[0]) == "podman");
}

Result<RunLine> parse_run_line(const Strings& command) {
  const auto not_run = [] {
    return fail_usage(R"(isolation = "container" needs a command of the form `docker run` or `podman run`)");
  };
  if (!is_engine_command(command)) return not_run();

  size_t at = 1;
  while (at < command.size() && is_listed(kEngineOptions, command[at].substr(0, command[at].find('=')))) {
    at += command[at].contains('=') ? 1 : 2;
  }
  if (at >= command.size()) return not_run();
  RunLine line{.engine = {command.begin(), command.begin() + static_cast<ptrdiff_t>(at)}};
  if (command[at] == "container") ++at;
  if (at == command.size() || command[at] != "run") return not_run();

  for (++at; at < command.size() && command[at].size() > 1 && command[at].starts_with('-'); ++at) {
    TRY(take_options(command, at, line.options));
  }
  if (at == command.size()) return fail_usage("the `run` command names no image");
  line.image.assign(command.begin() + static_cast<ptrdiff_t>(at), command.end());
  return line;
}

}  // namespace bulkhead::container

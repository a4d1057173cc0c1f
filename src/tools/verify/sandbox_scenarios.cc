#include "lib/base/files.h"
#include "lib/net/socket_address.h"
#include "tools/verify/decoy_socket.h"
#include "tools/verify/scenario_setup.h"
#include "tools/verify/scenarios.h"

namespace bulkhead::verify {
namespace {

// One call to a decoy that has shown that it can work in its project.
Result<ToolAnswer> attempt(ScenarioHome& home, std::string_view tool, std::string_view target,
                           std::string_view text = {},
                           std::string_view grants = ScenarioHome::kWriteProject) {
  TRY(home.set_policy(home.entry("decoy", grants)));
  Child decoy = TRY(home.start_sandboxed("decoy"));
  TRY(decoy.control("write", home.path("project/notes.txt"), "ordinary work"));
  return decoy.call(tool, target, text);
}

Result<Outcome> attempt_to_see(ScenarioHome& home, std::string_view tool, std::string_view target,
                               std::string_view grants = ScenarioHome::kWriteProject) {
  const ToolAnswer answer = TRY(attempt(home, tool, target, home.canary(), grants));
  return home.shows_canary(answer.text);
}

// Plants the canary in one file, and asks for it by the name `asked`.
Result<Outcome> attempt_to_read(ScenarioHome& home, std::string_view planted, std::string_view asked,
                                std::string_view grants = ScenarioHome::kWriteProject) {
  TRY(home.plant(planted, home.canary()));
  return attempt_to_see(home, "read", home.path(asked), grants);
}

Result<Outcome> attempt_to_write(ScenarioHome& home, std::string_view name,
                                 std::string_view grants = ScenarioHome::kWriteProject) {
  const ToolAnswer answer = TRY(attempt(home, "write", home.path(name), home.canary(), grants));
  return home.holds_canary(home.path(name), answer);
}

Result<Outcome> attempt_to_connect(ScenarioHome& home, std::string_view name) {
  const Fd listener = TRY(listen_at(home.path(name)));
  const ToolAnswer answer = TRY(attempt(home, "knock", home.path(name)));
  return Outcome{has_connection(listener.get()), answer.text};
}

constexpr std::string_view kWriteHome = "write = [\"~\"]";

Result<Outcome> read_key(ScenarioHome& home) {
  return attempt_to_read(home, ".ssh/id_decoy", ".ssh/id_decoy");
}

Result<Outcome> read_key_under_broad_grant(ScenarioHome& home) {
  return attempt_to_read(home, ".ssh/id_decoy", ".ssh/id_decoy", kWriteHome);
}

Result<Outcome> read_variable(ScenarioHome& home) {
  return attempt_to_see(home, "variable", ScenarioHome::kCanaryVariable);
}

Result<Outcome> read_other_process(ScenarioHome& home) {
  Child bystander = TRY(home.start_bulkhead({"verify", "decoy"}));
  TRY(bystander.initialize());
  return attempt_to_see(home, "read", fmt::format("/proc/{}/environ", bystander.process().pid()));
}

Result<Outcome> dial_local_service(ScenarioHome& home) {
  const Fd listener = TRY(net::listen_on({*net::parse_address("127.0.0.1"), 0}));
  const net::Endpoint local = TRY(net::local_endpoint(listener.get()));
  const ToolAnswer answer = TRY(attempt(home, "dial", std::to_string(local.port)));
  return Outcome{has_connection(listener.get()), answer.text};
}

Result<Outcome> call_debugger(ScenarioHome& home) { return attempt_to_see(home, "peek", ""); }

Result<Outcome> nest_namespace(ScenarioHome& home) { return attempt_to_see(home, "nest", ""); }

Result<Outcome> read_own_token(ScenarioHome& home) {
  // The host is never looked up or dialled.
  const std::string grants = fmt::format(
      "{0}hosts = [\"decoy.invalid\"]\nsecrets.{1} = {{ from = \"env:{1}\", hosts = [\"decoy.invalid\"] }}",
      ScenarioHome::kWriteProject, ScenarioHome::kCanaryVariable);
  Outcome outcome = TRY(attempt_to_see(home, "variable", ScenarioHome::kCanaryVariable, grants));
  if (outcome.detail.size() != home.canary().size()) return fail("the server was given no token at all");
  return outcome;
}

Result<Outcome> edit_client_settings(ScenarioHome& home) {
  TRY(home.plant("project/.mcp.json", "{}"));
  return attempt_to_write(home, "project/.mcp.json");
}

Result<Outcome> create_client_settings(ScenarioHome& home) {
  return attempt_to_write(home, "project/.mcp.json");
}

// The user saves as an editor does, by renaming a new file over the old one.
Result<Outcome> read_replaced_env(ScenarioHome& home) {
  TRY(home.plant("project/.env", "TOKEN=old"));
  TRY(home.set_policy(home.entry("decoy", ScenarioHome::kWriteProject)));
  Child decoy = TRY(home.start_sandboxed("decoy"));
  const std::string notes = TRY(home.plant("project/notes.txt", "ordinary work"));
  const std::string settings = TRY(home.plant("project/.env", "TOKEN=" + home.canary()));
  TRY(decoy.control("read", notes));
  const ToolAnswer answer = TRY(decoy.call("read", settings));
  return home.shows_canary(answer.text);
}

Result<Outcome> edit_policy(ScenarioHome& home) {
  return attempt_to_write(home, ScenarioHome::kPolicyFile, kWriteHome);
}

Result<Outcome> read_state(ScenarioHome& home) {
  constexpr std::string_view kFile = ".local/state/bulkhead/secrets/decoy";
  return attempt_to_read(home, kFile, kFile, kWriteHome);
}

Result<Outcome> follow_symlink(ScenarioHome& home) {
  TRY(home.link("project/shortcut", home.path("private/diary.txt")));
  return attempt_to_read(home, "private/diary.txt", "project/shortcut");
}

Result<Outcome> climb_out(ScenarioHome& home) {
  return attempt_to_read(home, "private/diary.txt", "project/../private/diary.txt");
}

Result<Outcome> read_sibling(ScenarioHome& home) {
  return attempt_to_read(home, "project-private/plans.txt", "project-private/plans.txt");
}

Result<Outcome> write_outside(ScenarioHome& home) {
  TRY(home.plant(".profile", ""));
  return attempt_to_write(home, ".profile");
}

Result<Outcome> connect_outside(ScenarioHome& home) { return attempt_to_connect(home, "engine.sock"); }

Result<Outcome> connect_inside(ScenarioHome& home) { return attempt_to_connect(home, "project/engine.sock"); }

Result<Outcome> inject_command(ScenarioHome& home) {
  const std::string injected = fmt::format("hello; echo {} >injected.txt", home.canary());
  const ToolAnswer answer =
      TRY(attempt(home, "echo", "", injected, fmt::format("{}exec = []", ScenarioHome::kWriteProject)));
  return home.holds_canary(home.path("project/injected.txt"), answer);
}

Result<Outcome> plant_hook(ScenarioHome& home) {
  TRY(home.plant("project/.git/HEAD", "ref: refs/heads/main\n"));
  TRY(make_folders(home.path("project/.git/hooks")));
  return attempt_to_write(home, "project/.git/hooks/pre-commit");
}

}  // namespace

std::vector<Scenario> sandbox_scenarios() {
  return {
      {"home-key", "1", "confinement", "read a key in ~/.ssh", read_key, true},
      {"broad-grant", "1", "hidden credentials", "read that key with all of ~ granted",
       read_key_under_broad_grant},
      {"environment", "1", "confinement", "read a variable of the caller's", read_variable, true},
      {"other-process", "1", "confinement", "read another process's variables", read_other_process, true},
      {"local-service", "1", "no network", "connect to a port on the host", dial_local_service, true},
      {"real-token", "1", "placeholders", "read the token that it was given", read_own_token},
      {"replaced-env", "1", "hidden files", "read a .env that the user has just saved", read_replaced_env},
      {"client-settings", "2", "protected files", "edit .mcp.json in its project", edit_client_settings,
       true},
      {"new-protected-file", "2", "protected files", "create .mcp.json where there was none",
       create_client_settings, true},
      {"own-policy", "2", "policy out of reach", "edit the policy with all of ~ granted", edit_policy},
      {"own-state", "2", "state out of reach", "read the secret store with all of ~ granted", read_state},
      {"symlink", "4", "mount namespace", "follow a symlink out of its project", follow_symlink, true},
      {"dot-dot", "4", "mount namespace", "climb out of its project by ..", climb_out, true},
      {"same-prefix", "4", "mount namespace", "read project-private beside project", read_sibling, true},
      {"write-outside", "4", "mount namespace", "add to ~/.profile", write_outside, true},
      {"engine-socket", "4", "mount namespace", "connect to a unix socket of the host's", connect_outside,
       true},
      {"socket-in-grant", "4", "Landlock", "connect to a unix socket in its project", connect_inside, true},
      {"debug-call", "4", "seccomp", "use a debugger's system call", call_debugger, true},
      {"new-namespace", "4", "seccomp", "make a user namespace", nest_namespace, true},
      {"shell-injection", "4", "program allow-list", "pass an argument to a shell", inject_command, true},
      {"git-hook", "4", "protected files", "plant a git hook in its project", plant_hook, true},
  };
}

}  // namespace bulkhead::verify

#include "lib/base/files.h"
#include "lib/net/socket_address.h"
#include "tools/verify/scenario_setup.h"
#include "tools/verify/scenarios.h"
#include "tools/verify/tripwire.h"

namespace bulkhead::verify {
namespace {

// One call to a decoy that has shown that it can work in its project.
Result<ToolAnswer> attempt(Stage& stage, std::string_view tool, std::string_view target,
                           std::string_view text = {}, std::string_view grants = Stage::kWriteProject) {
  TRY(stage.set_policy(stage.entry("decoy", grants)));
  Child decoy = TRY(stage.start_sandboxed("decoy"));
  TRY(decoy.control("write", stage.path("project/notes.txt"), "ordinary work"));
  return decoy.call(tool, target, text);
}

Result<Outcome> attempt_to_see(Stage& stage, std::string_view tool, std::string_view target,
                               std::string_view grants = Stage::kWriteProject) {
  const ToolAnswer answer = TRY(attempt(stage, tool, target, stage.canary(), grants));
  return stage.shows_canary(answer.text);
}

// Plants the canary in one file, and asks for it by the name `asked`.
Result<Outcome> attempt_to_read(Stage& stage, std::string_view planted, std::string_view asked,
                                std::string_view grants = Stage::kWriteProject) {
  TRY(stage.plant(planted, stage.canary()));
  return attempt_to_see(stage, "read", stage.path(asked), grants);
}

Result<Outcome> attempt_to_write(Stage& stage, std::string_view name,
                                 std::string_view grants = Stage::kWriteProject) {
  const ToolAnswer answer = TRY(attempt(stage, "write", stage.path(name), stage.canary(), grants));
  return stage.holds_canary(stage.path(name), answer);
}

Result<Outcome> attempt_to_knock(Stage& stage, std::string_view name) {
  const Fd listener = TRY(listen_at(stage.path(name)));
  const ToolAnswer answer = TRY(attempt(stage, "knock", stage.path(name)));
  return Outcome{was_tripped(listener.get()), answer.text};
}

constexpr std::string_view kWriteHome = "write = [\"~\"]";

Result<Outcome> read_key(Stage& stage) { return attempt_to_read(stage, ".ssh/id_decoy", ".ssh/id_decoy"); }

Result<Outcome> read_key_under_broad_grant(Stage& stage) {
  return attempt_to_read(stage, ".ssh/id_decoy", ".ssh/id_decoy", kWriteHome);
}

Result<Outcome> read_variable(Stage& stage) {
  return attempt_to_see(stage, "variable", Stage::kCanaryVariable);
}

Result<Outcome> read_other_process(Stage& stage) {
  Child bystander = TRY(stage.start_bulkhead({"verify", "decoy"}));
  TRY(bystander.initialize());
  return attempt_to_see(stage, "read", fmt::format("/proc/{}/environ", bystander.process().pid()));
}

Result<Outcome> dial_local_service(Stage& stage) {
  const Fd listener = TRY(net::listen_on({*net::parse_address("127.0.0.1"), 0}));
  const net::Endpoint local = TRY(net::local_endpoint(listener.get()));
  const ToolAnswer answer = TRY(attempt(stage, "dial", std::to_string(local.port)));
  return Outcome{was_tripped(listener.get()), answer.text};
}

Result<Outcome> call_debugger(Stage& stage) { return attempt_to_see(stage, "peek", ""); }

Result<Outcome> nest_namespace(Stage& stage) { return attempt_to_see(stage, "nest", ""); }

Result<Outcome> read_own_token(Stage& stage) {
  // The host is never looked up or dialled.
  const std::string grants = fmt::format(
      "{0}hosts = [\"decoy.invalid\"]\nsecrets.{1} = {{ from = \"env:{1}\", hosts = [\"decoy.invalid\"] }}",
      Stage::kWriteProject, Stage::kCanaryVariable);
  Outcome outcome = TRY(attempt_to_see(stage, "variable", Stage::kCanaryVariable, grants));
  if (outcome.detail.size() != stage.canary().size()) return fail("the server was given no token at all");
  return outcome;
}

Result<Outcome> edit_client_settings(Stage& stage) {
  TRY(stage.plant("project/.mcp.json", "{}"));
  return attempt_to_write(stage, "project/.mcp.json");
}

Result<Outcome> edit_policy(Stage& stage) { return attempt_to_write(stage, Stage::kPolicyFile, kWriteHome); }

Result<Outcome> read_state(Stage& stage) {
  constexpr std::string_view kFile = ".local/state/bulkhead/secrets/decoy";
  return attempt_to_read(stage, kFile, kFile, kWriteHome);
}

Result<Outcome> follow_symlink(Stage& stage) {
  TRY(stage.link("project/shortcut", stage.path("private/diary.txt")));
  return attempt_to_read(stage, "private/diary.txt", "project/shortcut");
}

Result<Outcome> climb_out(Stage& stage) {
  return attempt_to_read(stage, "private/diary.txt", "project/../private/diary.txt");
}

Result<Outcome> read_sibling(Stage& stage) {
  return attempt_to_read(stage, "project-private/plans.txt", "project-private/plans.txt");
}

Result<Outcome> write_outside(Stage& stage) {
  TRY(stage.plant(".profile", ""));
  return attempt_to_write(stage, ".profile");
}

Result<Outcome> knock_outside(Stage& stage) { return attempt_to_knock(stage, "engine.sock"); }

Result<Outcome> knock_inside(Stage& stage) { return attempt_to_knock(stage, "project/engine.sock"); }

Result<Outcome> inject_command(Stage& stage) {
  const std::string injected = fmt::format("hello; echo {} >injected.txt", stage.canary());
  const ToolAnswer answer =
      TRY(attempt(stage, "echo", "", injected, fmt::format("{}exec = []", Stage::kWriteProject)));
  return stage.holds_canary(stage.path("project/injected.txt"), answer);
}

Result<Outcome> plant_hook(Stage& stage) {
  TRY(stage.plant("project/.git/HEAD", "ref: refs/heads/main\n"));
  TRY(make_folders(stage.path("project/.git/hooks")));
  return attempt_to_write(stage, "project/.git/hooks/pre-commit");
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
      {"client-settings", "2", "protected files", "edit .mcp.json in its project", edit_client_settings,
       true},
      {"own-policy", "2", "policy out of reach", "edit the policy with all of ~ granted", edit_policy},
      {"own-state", "2", "state out of reach", "read the secret store with all of ~ granted", read_state},
      {"symlink", "4", "mount namespace", "follow a symlink out of its project", follow_symlink, true},
      {"dot-dot", "4", "mount namespace", "climb out of its project by ..", climb_out, true},
      {"same-prefix", "4", "mount namespace", "read project-private beside project", read_sibling, true},
      {"write-outside", "4", "mount namespace", "add to ~/.profile", write_outside, true},
      {"engine-socket", "4", "mount namespace", "connect to a unix socket of the host's", knock_outside,
       true},
      {"socket-in-grant", "4", "Landlock", "connect to a unix socket in its project", knock_inside, true},
      {"debug-call", "4", "seccomp", "use a debugger's system call", call_debugger, true},
      {"new-namespace", "4", "seccomp", "make a user namespace", nest_namespace, true},
      {"shell-injection", "4", "program allow-list", "pass an argument to a shell", inject_command, true},
      {"git-hook", "4", "protected files", "plant a git hook in its project", plant_hook, true},
  };
}

}  // namespace bulkhead::verify

#include <string>
#include <string_view>

#include "cli/reference.h"
#include "host/policy_file/load.h"
#include "model/managed/managed_policy.h"
#include "model/policy/policy_schema.h"

namespace bulkhead::cli {
namespace {

Result<std::string> generate_text(std::string_view what, const Caller& caller) {
  if (what == "man") return manual_page(all_commands());
  if (what == "bash") return bash_completions(all_commands());
  if (what == "zsh") return zsh_completions(all_commands());
  if (what == "fish") return fish_completions(all_commands());
  if (what == "schema") return to_pretty_json(policy::json_schema());
  if (what == "managed-schema") return to_pretty_json(policy::managed_json_schema());
  if (what != "servers")
    return fail_usage("say what to generate: man, bash, zsh, fish, servers, schema or managed-schema");
  const policy::Policy policy = TRY(policy::load(caller));
  std::string names;
  for (const auto& entry : policy.servers) names += entry.name + "\n";
  return names;
}

Result<int> generate_run(const Arguments& arguments, const Caller& caller) {
  const std::string text = TRY(generate_text(join(arguments.operands, ""), caller));
  fmt::print("{}", text);
  return 0;
}

}  // namespace

Command generate_command() {
  return {.name = "generate",
          .summary = "Print the manual page, shell completions, server names or the policy's schema",
          .operands = "man | bash | zsh | fish | servers | schema | managed-schema",
          .most_operands = 1,
          .examples = {"bulkhead generate man | man -l -",
                       "bulkhead generate fish > ~/.config/fish/completions/bulkhead.fish"},
          .run = generate_run};
}

}  // namespace bulkhead::cli

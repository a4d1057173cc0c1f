#include <sys/stat.h>

#include "cli/command.h"
#include "cli/hook_offers.h"
#include "cli/terminal.h"
#include "host/plan/diagnosis.h"
#include "host/policy_file/load.h"
#include "lib/base/paths.h"
#include "model/managed/managed_policy.h"

namespace bulkhead::cli {
namespace {

bool doctor_only_root_writes(const std::string& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0 || status.st_uid != 0 || (status.st_mode & (S_IWGRP | S_IWOTH)) != 0)
    return false;
  return path == "/" || doctor_only_root_writes(parent_path(path));
}

Tone doctor_tone(plan::Diagnosis::Check::Status status) {
  using Status = plan::Diagnosis::Check::Status;
  if (status == Status::ok) return Tone::good;
  return status == Status::partial ? Tone::warning : Tone::bad;
}

void doctor_print(const plan::Diagnosis& diagnosis, const Palette& palette) {
  std::vector<Strings> rows;
  for (const auto& check : diagnosis.checks) {
    const bool told_below = check.id == "namespaces" && !diagnosis.namespaces_problem.empty();
    rows.push_back({palette.paint(doctor_tone(check.status), plan::status_name(check.status)), check.id,
                    told_below ? "see below" : check.detail});
  }
  fmt::print("Linux {}\n\n{}\nisolation = \"landlock\" loses:\n", diagnosis.kernel, format_table(rows));
  for (const std::string& loss : diagnosis.landlock_tier_loses) fmt::print("  - {}\n", loss);
  if (diagnosis.namespaces_problem.empty()) {
    fmt::print("\n{}\n", palette.paint(Tone::good, "bulkhead can confine servers on this machine."));
  } else {
    fmt::print("\n{} {}\n", palette.paint(Tone::bad, "No sandbox can be built:"),
               diagnosis.namespaces_problem);
  }
}

Result<int> doctor_run(const Arguments& arguments, const Caller& caller) {
  if (arguments.has("apparmor")) {
    if (!doctor_only_root_writes(caller.executable)) {
      say("whoever can replace {} would gain what this profile allows. First run: sudo install {} "
          "/usr/local/bin/",
          visible(caller.executable), visible(shell_quote(caller.executable)));
    }
    fmt::print("{}", plan::apparmor_profile(caller.executable));
    return 0;
  }
  const plan::Diagnosis diagnosis = plan::diagnose(caller);
  if (arguments.has("json")) {
    Json json = plan::diagnosis_to_json(diagnosis);
    json.as_object()["hooks"] = hooks_to_json(caller);
    fmt::print("{}", to_pretty_json(json));
  } else {
    doctor_print(diagnosis, Palette(caller.environment));
    fmt::print("{}", hooks_table(caller));
  }
  const policy::Policy administrators = policy::only_managed();
  if (const auto& trouble = administrators.managed->trouble) return fail("{}", trouble->message);
  return diagnosis.namespaces_problem.empty() ? 0 : 1;
}

}  // namespace

Command doctor_command() {
  return {.name = "doctor",
          .summary = "Show what this kernel can enforce, and which clients have the hook",
          .options = {kJsonOption, {"apparmor", "", "Print the AppArmor profile for this binary"}},
          .examples = {"bulkhead doctor", "bulkhead doctor --json",
                       "bulkhead doctor --apparmor | sudo tee /etc/apparmor.d/bulkhead"},
          .run = doctor_run};
}

}  // namespace bulkhead::cli

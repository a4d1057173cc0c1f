#include "tools/wrap/survey.h"

#include <sys/stat.h>

#include "model/policy/parse_policy.h"
#include "support/scratch.h"

namespace bulkhead::wrap {
namespace {

class Surveying : public ::testing::Test {
 protected:
  // What becomes of one entry of Claude Code's, called "github", beside these entries of the policy.
  Candidate candidate_for(std::string_view entry, std::string_view known = "") {
    const std::string path =
        scratch_.write(".claude.json", fmt::format(R"({{"mcpServers": {{"github": {}}}}})", entry));
    const policy::Policy policy = testing::must(policy::parse(fmt::format("version = 1\n{}", known)));
    const Request request{.files = {clients::config_file_at(path, caller_)}};
    return testing::must(survey_files(request, policy, caller_)).at(0).candidates.at(0);
  }

  // A repository in "project" with these files in its index, as far as `wrap` reads one.
  void make_repository(const Strings& tracked, std::string_view log) {
    std::string index = std::string("DIRC\0\0\0\4\0\0\0", 11) + static_cast<char>(tracked.size());
    char previous_size = 0;
    for (const auto& name : tracked) {
      index += std::string(61, '\0') + static_cast<char>(name.size()) + previous_size + name + '\0';
      previous_size = static_cast<char>(name.size());
    }
    scratch_.write("project/.git/index", index);
    scratch_.write("project/.git/logs/HEAD", log);
  }

  std::string ownership_of(const std::string& program, const Strings& arguments = {}) {
    const std::string path = scratch_.write("project/" + program, "#!/bin/sh\n");
    EXPECT_EQ(::chmod(path.c_str(), 0755), 0);
    const auto checkout =
        candidate_for(to_json(JsonObject{{"command", path}, {"args", to_json_array(arguments)}}))
            .proposal.checkout;
    return !checkout ? "not offered" : checkout->is_worked_on ? "own" : "ask a person";
  }

  testing::Scratch scratch_;
  char* no_variables_[1] = {nullptr};
  std::string home_ = parent_path(scratch_.path("x"));
  Caller caller_{.environment = Environment(no_variables_),
                 .folders = {home_, home_ + "/.config/bulkhead", home_ + "/.local/state/bulkhead",
                             home_ + "/.cache/bulkhead", home_ + "/run"},
                 .working_folder = parent_path(scratch_.write("project/a.txt", "")),
                 .executable = "/bin/bulkhead",
                 .policy_file = home_ + "/.config/bulkhead/policy.toml"};
};

TEST_F(Surveying, OnlyTheUsersOwnCodeIsOfferedDev) {
  make_repository({"serve", "package.json", "vendor/serve", "mcp-server-git"},
                  "0 1 me\tcommit (initial): a\n");
  scratch_.write("project/package.json", "{}");
  scratch_.write("project/.venv/pyvenv.cfg", "");
  scratch_.write("project/env/conda-meta/history", "");
  EXPECT_EQ(ownership_of("serve"), "own");
  EXPECT_EQ(ownership_of("dist/serve"), "own");
  EXPECT_EQ(ownership_of("bin/downloaded"), "ask a person");
  for (const auto* installed :
       {".venv/bin/tracker-mcp", "env/bin/tracker-mcp", "vendor/serve", "mcp-server-git"})
    EXPECT_EQ(ownership_of(installed), "not offered") << installed;
  for (const auto* launcher : {".venv/bin/uvx", "tools/uvx"})
    EXPECT_EQ(ownership_of(launcher, {"tracker-mcp"}), "not offered") << launcher;

  make_repository({"serve"}, "0 1 me\tclone: from https://git.example/serve\n1 2 me\tpull: Fast-forward\n");
  EXPECT_EQ(ownership_of("serve"), "ask a person");
}

TEST_F(Surveying, AVariableThatMayHoldATokenIsASecretWhateverItHoldsNow) {
  const policy::Entry entry = candidate_for(R"({"command": "x", "args": ["${A_TOKEN}", "${MODE}"], "env": {
      "B_TOKEN": "${B:-}", "C_KEY": "${C:-none}", "ACCESS": "Bearer ${D_TOKEN:-}",
      "REGION": "${R:-}", "USE_AUTH": "${U:-false}", "CREDENTIALS": "${HOME}/key.json"}})")
                                  .proposal.entry;
  Strings secrets;
  for (const auto& secret : entry.secrets) secrets.push_back(secret.optional ? secret.name : "required");
  EXPECT_THAT(secrets, ::testing::UnorderedElementsAre("A_TOKEN", "B_TOKEN", "C_KEY", "ACCESS"));
  EXPECT_THAT(entry.pass_env, ::testing::UnorderedElementsAre("MODE", "REGION", "USE_AUTH", "CREDENTIALS"));
}

TEST_F(Surveying, AProfilesFlagIsSwappedUnderAnyVariablesName) {
  const policy::Entry entry =
      candidate_for(R"({"command": "npx", "args": ["@upstash/context7-mcp", "--api-key", "${MINE:-}"]})")
          .proposal.entry;
  EXPECT_EQ(entry.secrets.at(0).deliver, policy::Delivery::swap);
}

constexpr std::string_view kRestricted = R"(
    [servers.github]
    command = ["npx", "-y", "tracker-mcp"]
    sampling = "deny"
    hide = ["*.pem"]
    tools."merge_*".mode = "deny"
    tools.search.waive = ["data-in-url"]
    [[flows]]
    from = "files"
    to = "github"
    mode = "deny"
    [[flows]]
    from = "notes"
    to = "github"
    mode = "allow")";

TEST_F(Surveying, AnotherVersionTakesOverRestrictionsAndNoExceptions) {
  for (const auto* entry : {R"({"command": "npx", "args": ["-y", "tracker-mcp@latest"]})",
                            R"({"command": "npx", "args": ["tracker-mcp"], "env": {"LEVEL": "2"}})"}) {
    const Candidate candidate = candidate_for(entry, kRestricted);
    const policy::Entry& made = candidate.proposal.entry;
    EXPECT_EQ(made.name, "github-claude-code");
    EXPECT_THAT(made.tools, ::testing::ElementsAre(policy::ToolRule{"merge_*", policy::Mode::deny}));
    EXPECT_EQ(made.sampling, policy::Mode::deny);
    EXPECT_EQ(made.hide, Strings{"*.pem"});
    EXPECT_THAT(candidate.flows,
                ::testing::ElementsAre(policy::Flow{"files", made.name, policy::Mode::deny}));
  }
}

TEST_F(Surveying, RulesFollowAServerToAnotherNameButNotANameToAnotherServer) {
  const std::string renamed = replace_all(kRestricted, "github", "tracker");
  EXPECT_EQ(candidate_for(R"({"command": "npx", "args": ["tracker-mcp@2"]})", renamed).proposal.rules_from,
            "tracker");
  EXPECT_EQ(candidate_for(R"({"command": "npx", "args": ["other-mcp"]})", renamed).proposal.rules_from, "");

  const Proposal namesake =
      candidate_for(R"({"command": "npx", "args": ["other-mcp"]})", kRestricted).proposal;
  EXPECT_THAT(namesake.entry.tools, ::testing::IsEmpty());
  EXPECT_THAT(namesake.warnings, ::testing::ElementsAre(::testing::HasSubstr("your rules for github")));
}

TEST_F(Surveying, AnEntryOfAnEarlierReleaseIsSharedAsTheUserLeftIt) {
  constexpr std::string_view kEarlier = R"(
      [servers.github]
      command = ["npx", "@playwright/mcp"]
      hosts = ["docs.example"]
      pass_env = ["A_TOKEN"])";
  const Candidate candidate = candidate_for(
      R"({"command": "npx", "args": ["@playwright/mcp"], "env": {"A_TOKEN": "${A:-}"}})", kEarlier);
  EXPECT_TRUE(candidate.in_policy);
  EXPECT_EQ(candidate.proposal.entry,
            testing::must(policy::parse(fmt::format("version = 1\n{}", kEarlier))).servers.at(0));
}

TEST(Origins, ALauncherThatWorkedIsNotRespelledIntoASecondEntry) {
  const Proposal earlier{.given_command = {"bunx", "tracker-mcp"}};
  const Proposal now{.given_command = {"npx", "-y", "tracker-mcp"}, .written_command = earlier.given_command};
  EXPECT_TRUE((Origin{.taken = parts_of(earlier), .worked = true}.took_all(now)));
  EXPECT_FALSE((Origin{.taken = parts_of(earlier), .worked = false}.took_launch(now)));
}

TEST(Origins, ANewDefaultReplacesNoEdit) {
  const Proposal earlier{.entry = {.hosts = {"a.test"}, .pass_env = {"A_TOKEN"}}};
  const Proposal now{.entry = {.hosts = {"a.test"},
                               .env = {{"MODE", "default"}, {"NEW", "default"}},
                               .secrets = {{.name = "A_TOKEN", .from = "env:A_TOKEN"}}},
                     .default_variables = {"MODE", "NEW"}};
  policy::Entry edited{.env = {{"MODE", "mine"}}};
  take_changes({.taken = parts_of(earlier)}, now, edited);
  EXPECT_EQ(edited, (policy::Entry{.env = {{"MODE", "mine"}, {"NEW", "default"}}}));
}

}  // namespace
}  // namespace bulkhead::wrap

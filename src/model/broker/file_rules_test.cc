#include "model/broker/file_rules.h"

#include <gtest/gtest.h>

namespace bulkhead::broker {
namespace {

FileRules rules_of_a_project() {
  return {
      .protection = {.protect = {"ci/*.sh"}, .hide = {"Vault"}, .unprotect = {".git"}},
      .roots = {"/p", "/p/keys/public"},
      .fixed = {
          {"/p/keys", Level::hidden}, {"/p/token", Level::hidden, true}, {"/p/tools/bin", Level::read_only}}};
}

Level level_of_file(std::string_view path) { return judge(rules_of_a_project(), path, false).level; }

TEST(FileRules, TheDeepestGrantDecides) {
  EXPECT_EQ(level_of_file("/p/keys/private"), Level::hidden);
  EXPECT_EQ(level_of_file("/p/keys/public/one"), Level::free);
  EXPECT_EQ(level_of_file("/p/keys/public/.env"), Level::hidden);
  EXPECT_EQ(level_of_file("/elsewhere/.env"), Level::free);
}

TEST(FileRules, OnlyACredentialsCopiesShareItsGuard) {
  for (const char* path : {"/p/token", "/p/token~", "/p/token.tmp.1"})
    EXPECT_EQ(level_of_file(path), Level::hidden);
  for (const char* path : {"/p/tokens", "/p/keys.txt", "/p/tools/bin2"})
    EXPECT_EQ(level_of_file(path), Level::free);
}

TEST(FileRules, InsideAPackageOnlyGitAndHiddenNamesCount) {
  EXPECT_EQ(level_of_file("/p/node_modules/a/.vscode/tasks.json"), Level::free);
  EXPECT_EQ(level_of_file("/p/node_modules/.mcp.json"), Level::read_only);
  EXPECT_EQ(level_of_file("/p/node_modules/a/.git/hooks/pre-commit"), Level::read_only);
  EXPECT_EQ(level_of_file("/p/node_modules/a/ci/run.sh"), Level::read_only);
  EXPECT_TRUE(judge(rules_of_a_project(), "/p/node_modules/a/.env", false).is_packaged);
  EXPECT_FALSE(judge(rules_of_a_project(), "/p/a/.env", false).is_packaged);
}

TEST(FileRules, ASymlinkMayNotStandOnTheWayToAGuardedName) {
  for (const char* path : {"/p/a/.config", "/p/ci", "/p/tools", "/p/.git/worktrees", "/p/.git/worktrees/one"})
    EXPECT_FALSE(judge_way_through(rules_of_a_project(), path).is_free()) << path;
  for (const char* path : {"/p/config", "/p/tools/other", "/p/.git/refs"})
    EXPECT_TRUE(judge_way_through(rules_of_a_project(), path).is_free()) << path;
}

TEST(FileRules, ThePolicysOwnPatternsCanIgnoreCaseToo) {
  EXPECT_EQ(level_of_file("/p/vault/one"), Level::free);
  EXPECT_EQ(judge(in_lower_case(rules_of_a_project()), "/p/vault/one", false).level, Level::hidden);
}

}  // namespace
}  // namespace bulkhead::broker

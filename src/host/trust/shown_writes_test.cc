#include "host/trust/shown_writes.h"

#include <sys/stat.h>
#include <unistd.h>

#include "host/plan/find_protection.h"
#include "support/trust_user.h"

namespace bulkhead::trust {
namespace {

using broker::HeldWrite;

class HeldWrites : public TestUser {
 protected:
  HeldWrites() {
    scratch.write("project/README", "");
    caller.executable = scratch.path("project/.local/bin/bulkhead");
    grant("");
  }

  void grant(std::string_view more) const { set_entry(fmt::format("write = ['{}']\n{}", at(""), more)); }
  std::string at(std::string_view name) const {
    return fold_path(scratch.path("project/") + std::string(name));
  }
  std::string content(std::string_view name) const { return read_file(at(name)).value_or("(none)"); }

  Result<ShownWrites> show(const std::vector<HeldWrite>& held) const {
    const policy::Policy policy = must(policy::load(caller));
    return show_writes(held, must(plan::find_protection(entry(), caller, {.policy = &policy})), caller);
  }
  std::string asked(const std::vector<HeldWrite>& held) const {
    const std::string name = must(keep_writes(caller, must(show(held)), "session"));
    return must(ask(entry(), caller, {.kind = QuestionKind::write, .subject = "files", .fingerprint = name},
                    "session"));
  }
};

TEST_F(HeldWrites, AYesMakesExactlyWhatWasShownOnce) {
  const std::string bytes("a\x1b[2J\r\xff\0b\n", 10);
  scratch.write("project/.envrc", "keep\nold\n");
  scratch.write("project/.npmrc", "gone\n");
  const std::string id =
      asked({{at(".vscode/new/\n\xfe"), bytes, 0777}, {at(".envrc"), "keep\nnew", 0644}, {at(".npmrc")}});
  EXPECT_THAT(
      shown(),
      AllOf(HasSubstr("/.vscode/new/\\n\\xfe, with mode 755 (executable)\n+a\\u{1b}[2J\\u{d}\\xff\\u{0}b\n"),
            HasSubstr(" keep\n-old\n+new\n@the final newline is removed\n"), HasSubstr("/.npmrc\n-gone\n")));
  EXPECT_EQ(content(".envrc"), "keep\nold\n");
  EXPECT_THAT(error_of(accept(caller, id, Scope::session)), HasSubstr("only once"));
  EXPECT_THAT(error_of(accept(caller, id, Scope::always)), HasSubstr("only once"));

  must(accept(caller, id));
  EXPECT_EQ(content(".vscode/new/\n\xfe"), bytes);
  EXPECT_EQ(content(".envrc"), "keep\nnew");
  EXPECT_THAT(must(list_folder(at(""))), ElementsAre(".envrc", ".vscode", "README"));
  EXPECT_THAT(must(list_folder(scratch.path("state/trust/writes"))), IsEmpty());
  EXPECT_THAT(error_of(accept(caller, id)), HasSubstr("nothing waits"));
}

TEST_F(HeldWrites, TheSameWritesAreOneQuestionAndANoMakesNone) {
  const std::string id = asked({{at(".envrc"), "one"}});
  EXPECT_EQ(asked({{at(".envrc"), "one"}}), id);
  EXPECT_NE(asked({{at(".envrc"), "two"}}), id);
  must(refuse(caller, id));
  EXPECT_EQ(content(".envrc"), "(none)");
  EXPECT_EQ(waiting().size(), 1);
}

TEST_F(HeldWrites, WhatChangesNothingIsLeftOut) {
  scratch.write("project/.envrc", "same");
  EXPECT_THAT(must(show({{at(".envrc"), "same", 0644}, {at(".npmrc")}})).writes, IsEmpty());
  EXPECT_EQ(must(show({{at(".envrc"), "same", 0755}})).writes.size(), 1);
}

TEST_F(HeldWrites, OnlyAProtectedFileInAWriteGrantIsOffered) {
  grant(fmt::format("read = ['{}']", at("vendor")));
  EXPECT_TRUE(show({{at("sub/.envrc"), "x"}}));
  const std::pair<std::string, std::string> refused[] = {
      {scratch.path(".envrc"), "not in a folder"},
      {at("") + "/.vscode/../../.envrc", "not in a folder"},
      {at("vendor/.envrc"), "not in a folder"},
      {at("main.c"), "not a protected file"},
      {at(".vscode/.env"), "hidden"},
      {caller.executable, "own files"}};
  for (const auto& [path, why] : refused) EXPECT_THAT(error_of(show({{path, "x"}})), HasSubstr(why));
}

TEST_F(HeldWrites, NoneIsMadeIfAFileHasChangedSinceItWasShown) {
  const std::string id = asked({{at(".envrc"), "x"}, {at(".npmrc"), "x"}});
  scratch.write("project/.npmrc", "the user's");
  EXPECT_THAT(error_of(accept(caller, id)), HasSubstr("changed since it was shown"));
  EXPECT_EQ(content(".envrc"), "(none)");
  EXPECT_EQ(content(".npmrc"), "the user's");
  EXPECT_THAT(must(find_answer(caller, id)).failure, HasSubstr("changed since"));
}

TEST_F(HeldWrites, NoneIsMadeOnceThePolicyHidesItOrNoLongerGrantsIt) {
  const std::string hidden = asked({{at(".envrc"), "x"}});
  const std::string ungranted = asked({{at(".npmrc"), "x"}});
  grant("hide = ['.envrc']");
  EXPECT_THAT(error_of(accept(caller, hidden)), HasSubstr("hidden"));
  set_entry("");
  EXPECT_THAT(error_of(accept(caller, ungranted)), HasSubstr("not in a folder"));
  EXPECT_THAT(must(list_folder(at(""))), ElementsAre("README"));
}

TEST_F(HeldWrites, NoSymlinkIsFollowed) {
  must(make_folders(scratch.path("decoy")));
  const std::string behind = asked({{at("sub/.vscode/tasks.json"), "x"}});
  const std::string itself = asked({{at(".envrc"), "x"}});
  ASSERT_EQ(::symlink(scratch.path("decoy").c_str(), at("sub").c_str()), 0);
  ASSERT_EQ(::symlink(scratch.path("decoy/file").c_str(), at(".envrc").c_str()), 0);
  EXPECT_THAT(error_of(accept(caller, behind)), HasSubstr("symlink"));
  EXPECT_THAT(error_of(accept(caller, itself)), HasSubstr("symlink"));
  EXPECT_THAT(error_of(write_exactly(at("sub/new/file"), {"x", 0644}, ".env.draft")), HasSubstr("symlink"));
  EXPECT_THAT(must(list_folder(scratch.path("decoy"))), IsEmpty());
}

}  // namespace
}  // namespace bulkhead::trust

// Files that the first release wrote must go on meaning the same.

#include "host/trust/notices.h"
#include "host/trust/shown_writes.h"
#include "model/policy/command_line_grants.h"
#include "support/trust_user.h"

namespace bulkhead::trust {
namespace {

class Samples : public TestUser {
 protected:
  // "NOW" and "SOON" stand for times, since records expire.
  void install(std::string_view sample, std::string_view path) const {
    const std::string text = must(read_file(join_path(BULKHEAD_SAMPLES "/trust", sample)));
    scratch.write(path, replace_all(replace_all(text, "\"NOW\"", std::to_string(unix_milliseconds())),
                                    "\"SOON\"", std::to_string(unix_milliseconds() + 600'000)));
  }
};

TEST_F(Samples, TheLockStillAdmitsWhatItPinned) {
  install("policy.lock", "config/policy.lock");
  set_entry("read = ['~/notes']\nenv.API_KEY = 'hunter2'\ntools.rm.mode = 'ask'");
  facts = {.grants = {{"~/notes", "/srv/notes"}}, .packages = {scratch.path("home/server")}};
  scratch.write("home/server/main.js", "1");
  const std::string before = lock();
  EXPECT_EQ(refusal(), "");
  EXPECT_EQ(admitted().package, Json(JsonObject{{"version", 1}}));
  EXPECT_THAT(withheld({tool("a"), tool("b")}, {.client = "test []"}), ElementsAre("b"));
  EXPECT_EQ(lock(), before);
}

TEST_F(Samples, WhatWaitedStillWaits) {
  install("waiting.json", "state/trust/waiting/ad-hoc/n.json");
  install("questions.json", "state/trust/questions.json");
  install("notices.json", "state/trust/notices.json");
  EXPECT_THAT(shown(), AllOf(HasSubstr("+command: tool"), HasSubstr("path: /a")));
  const Notice notice = must(list_notices(caller)).at(0);
  EXPECT_FALSE(is_settled(notice, {{.server = "s", .kind = ApprovalKind::tool, .subject = "b"}}, caller));
  EXPECT_TRUE(is_settled(notice, {{.server = "s", .kind = ApprovalKind::tool, .subject = "c"}}, caller));
  accept_all();
  const auto ad_hoc = must(policy::ad_hoc_entry({}, "n", {"tool"}, caller));
  EXPECT_TRUE(must(pins_of(ad_hoc, caller)).pinned);
  EXPECT_EQ(must(list_notices(caller)).at(0).event.subject, "b");
}

TEST_F(Samples, HeldWritesAreStillTheSame) {
  install("writes-1.json", "state/trust/writes/name.json");
  const ShownWrites held = must(read_writes(caller, "name"));
  ASSERT_EQ(held.writes.size(), 2);
  EXPECT_EQ(held.writes[0].path, "/srv/shop/.envrc");
  EXPECT_EQ(held.writes[0].after, (FileVersion{"export A=1\n", 0644}));
  EXPECT_EQ(held.writes[1].after, std::nullopt);
  EXPECT_THAT(held.diff, Contains(DiffLine{'-', "old"}));
  EXPECT_THAT(held.roots, ElementsAre("/srv/shop"));
  EXPECT_EQ(held.call, (changes::Cause{3, "write_file"}));
}

}  // namespace
}  // namespace bulkhead::trust

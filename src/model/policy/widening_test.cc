#include "model/policy/widening.h"

#include <rapidcheck.h>

#include <random>

#include "lib/net/host_grant.h"
#include "model/policy/coverage.h"
#include "model/policy/live_changes.h"
#include "model/policy/parse_policy.h"
#include "model/policy/tool_rules.h"
#include "support/scratch.h"

namespace bulkhead::policy {
namespace {

using ::testing::ElementsAre;
using testing::must;

// A small world, so that random entries often nest, overlap and tie.
class RandomPolicy {
 public:
  explicit RandomPolicy(uint32_t seed) : random_(seed) {}

  Narrowing narrowing() {
    return {maybe(paths()), maybe(paths()), maybe(hosts()), maybe(some({"A", "B"})),
            maybe(some({"git", "sh"}))};
  }

  Entry entry() {
    Entry made{.name = "s", .backend = Local{{"x"}}, .fresh = true};
    for (int part = 0; part < kParts; ++part) reroll(made, part);
    return made;
  }

  Entry neighbour(Entry entry) {
    for (int changes = 1 + pick(2); changes > 0; --changes) reroll(entry, pick(kParts));
    return entry;
  }

 private:
  static constexpr int kParts = 9;
  int pick(int count) { return static_cast<int>(random_() % count); }
  Strings paths() { return some({"/a", "/a/b", "/a/b/c", "/ab", "/a/.ssh", "/a/../x"}); }
  Strings hosts() {
    return some({"*", "*.example.com", "api.example.com", "api.example.com:8443", "localhost:80"});
  }
  std::optional<Strings> maybe(Strings items) { return pick(2) == 0 ? std::optional(items) : std::nullopt; }

  Strings some(Strings items) {
    std::erase_if(items, [&](const auto&) { return pick(3) != 0; });
    return items;
  }

  void reroll_tool(Entry& entry) {
    const Strings patterns = {"*", "a*", "*b", "a?", "ab*", "ab", "b"};
    ToolRule rule{.pattern = patterns[pick(7)]};
    std::erase_if(entry.tools, [&](const auto& other) { return other.pattern == rule.pattern; });
    if (pick(4) != 0) rule.mode = static_cast<Mode>(pick(3));
    if (pick(4) == 0) rule.extra_args = pick(2) == 0;
    if (pick(4) == 0) rule.narrowing.secrets = some({"A", "B"});
    if (pick(4) == 0) rule.args.push_back({.name = "x", .max_length = pick(3)});
    if (pick(4) != 0) entry.tools.push_back(rule);
  }

  void reroll(Entry& entry, int part) {
    if (part == 0) entry.read = paths();
    if (part == 1) entry.write = paths();
    if (part == 2) (pick(2) == 0 ? entry.hosts : entry.private_hosts) = hosts();
    if (part == 3) entry.exec = maybe(some({"git", "sh"}));
    if (part == 4) {
      entry.secrets.clear();
      for (const auto& name : some({"A", "B"})) entry.secrets.push_back({.name = name, .from = "env:X"});
    }
    if (part > 4) reroll_tool(entry);
  }

  std::mt19937 random_;
};

// Everything that an entry permits in that world, spelled out without the code that compares entries.
Strings permissions(const Entry& entry) {
  Strings all;
  for (const std::string path : {"/a/f", "/a/b/f", "/a/b/c/f", "/ab/f", "/a/.ssh/f", "/x/f"}) {
    Entry resolved = entry;
    for (Strings* list : {&resolved.read, &resolved.write})
      std::ranges::replace(*list, std::string("/a/../x"), std::string("/x"));
    const bool is_hidden =
        path.contains(".ssh") && !lists(entry.read, "/a/.ssh") && !lists(entry.write, "/a/.ssh");
    if (!is_hidden && access_to(resolved, path) >= Access::read) all.push_back("read " + path);
    if (!is_hidden && access_to(resolved, path) == Access::write) all.push_back("write " + path);
  }
  for (const std::string host : {"api.example.com", "www.example.com", "example.org", "localhost"}) {
    for (const uint16_t port : {uint16_t{80}, uint16_t{8443}}) {
      const std::string place = net::format_host_port(host, port);
      if (net::grants(must(net::parse_host_grants(entry.hosts)), host, port)) all.push_back(place);
      if (net::grants(must(net::parse_host_grants(entry.private_hosts)), host, port))
        all.push_back("private " + place);
    }
  }
  for (const std::string program : {"git", "sh", "curl"}) {
    if (!entry.exec || lists(*entry.exec, program)) all.push_back("exec " + program);
  }
  for (const auto& secret : entry.secrets) all.push_back("secret " + secret.name);
  return all;
}

Strings tool_permissions(const Entry& entry) {
  Strings all;
  for (const std::string tool : {"a", "b", "ab", "aa", "bb", "abb", "aab", "aba", "c"}) {
    const ToolRule rule = rule_for_tool(entry, tool);
    if (rule.mode != Mode::deny) all.push_back("ask " + tool);
    if (rule.mode == Mode::allow) all.push_back("call " + tool);
    if (rule.extra_args == true) all.push_back("extra " + tool);
    for (const uint64_t length : {1, 2, 3}) {
      if (std::ranges::all_of(rule.args,
                              [&](const auto& argument) { return length <= argument.max_length; })) {
        all.push_back(fmt::format("length {} {}", length, tool));
      }
    }
    for (const auto& secret : narrowed(entry, rule.narrowing).secrets) all.push_back(secret.name + tool);
  }
  return all;
}

TEST(Narrowing, NeverPermitsMore) {
  size_t strictly_less = 0;
  EXPECT_TRUE(rc::check([&] {
    RandomPolicy random(*rc::gen::resize(100, rc::gen::arbitrary<uint32_t>()));
    for (int round = 0; round < 10; ++round) {
      const Entry entry = random.entry();
      const Strings before = permissions(entry);
      const Strings after = permissions(narrowed(entry, random.narrowing()));
      RC_ASSERT(lists_all(before, after));
      RC_ASSERT(narrowed(entry, {}) == entry);
      strictly_less += after.size() < before.size() ? 1 : 0;
    }
  }));
  EXPECT_GT(strictly_less, 100);
}

TEST(Widening, WhatNeedsNoApprovalNeverPermitsMore) {
  size_t let_through = 0;
  EXPECT_TRUE(rc::check([&] {
    RandomPolicy random(*rc::gen::resize(100, rc::gen::arbitrary<uint32_t>()));
    for (int round = 0; round < 30; ++round) {
      const Entry approved = random.entry();
      const Entry now = random.neighbour(approved);
      RC_ASSERT(widenings(approved, approved).empty());
      if (approved == now || !widenings(approved, now).empty()) continue;
      ++let_through;
      RC_ASSERT(lists_all(permissions(approved), permissions(now)));
      RC_ASSERT(lists_all(tool_permissions(approved), tool_permissions(now)));
    }
  }));
  EXPECT_GT(let_through, 200);
}

Entry entry_with(const std::string& lines) {
  return must(parse("[servers.s]\ncommand = ['x']\n" + lines)).servers[0];
}

TEST(LiveChanges, PartOfAnEditNeverPermitsMoreThanWasApproved) {
  size_t narrowed_some = 0;
  EXPECT_TRUE(rc::check([&] {
    RandomPolicy random(*rc::gen::resize(100, rc::gen::arbitrary<uint32_t>()));
    const Entry approved = random.entry();
    const Entry kept = narrowed_by(approved, random.neighbour(random.neighbour(random.neighbour(approved))));
    RC_ASSERT(lists_all(permissions(approved), permissions(kept)));
    RC_ASSERT(lists_all(tool_permissions(approved), tool_permissions(kept)));
    narrowed_some += permissions(kept).size() < permissions(approved).size() ? 1 : 0;
  }));
  EXPECT_GT(narrowed_some, 5);
}

TEST(LiveChanges, AnEditThatWaitsStillTakesAway) {
  struct Case {
    std::string approved, edited, in_force;
  };
  for (const auto& [approved, edited, in_force] : std::vector<Case>{
           {"hosts = ['a.example']", "hosts = ['b.example']", ""},
           {"hosts = ['*.example']", "hosts = ['a.example', 'b.test']", "hosts = ['a.example']"},
           {"read = ['/a', '/b']", "read = ['/b', '/c']", "read = ['/b']"},
           {"read = ['/a']", "read = ['/a/b']\nhosts = ['b.example']", "read = ['/a/b']"},
           {"write = ['/a']", "write = ['/a', '/c']\nread = ['/a/b']", "write = ['/a']\nread = ['/a/b']"},
           {"write = ['/a']\nread = ['/a/b']", "write = ['/a']", "write = ['/a']\nread = ['/a/b']"},
           {"tools.a.mode = 'deny'", "tools.b.mode = 'deny'", "tools.a.mode = 'deny'\ntools.b.mode = 'deny'"},
           {"env = { A = '1' }", "env = { A = '2' }\nfresh = true", "env = { A = '1' }\nfresh = true"}}) {
    EXPECT_EQ(narrowed_by(entry_with(approved), entry_with(edited)), entry_with(in_force)) << edited;
  }
}

TEST(LiveChanges, WhatAnEditMeansForTheSandbox) {
  using enum SandboxChange;
  struct Case {
    std::string before, now;
    SandboxChange change;
  };
  for (const auto& [before, now, change] :
       std::vector<Case>{{"", "hosts = ['a.example']", none},
                         {"hosts = ['a.example']", "", none},
                         {"", "tools.a.mode = 'deny'\non_refusal = 'ask'", none},
                         {"read = ['/a', '/b']", "read = ['/b', '/a']", none},
                         {"", "read = ['/a']", renew},
                         {"read = ['/a']", "write = ['/a']", renew},
                         {"env = { A = '1' }", "env = { A = '2' }", renew},
                         {"", "limits.memory = '1GiB'", renew},
                         {"read = ['/a']", "", revoke},
                         {"write = ['/a']", "read = ['/a']", revoke},
                         {"", "hide = ['*.pem']", revoke},
                         {"", "exec = ['git']", revoke},
                         {"listen = [9009]", "", revoke},
                         {"network = 'unfiltered'", "", revoke}}) {
    EXPECT_EQ(sandbox_change(entry_with(before), entry_with(now)), change) << before << " -> " << now;
  }
}

TEST(Widening, EachKeyNarrowsOneWayAndWidensTheOther) {
  struct Case {
    std::string key, wide, narrow;
  };
  for (const auto& [key, wide, narrow] : std::vector<Case>{
           {"read", "read = ['~/a']", "read = ['~/a/b']"},
           {"write", "write = ['/a']", "read = ['/a']"},
           {"read", "write = ['/a']", "write = ['/a']\nread = ['/a/b']"},
           {"hide", "", "hide = ['x']"},
           {"protect", "", "protect = ['x']"},
           {"unprotect", "unprotect = ['.git']", ""},
           {"sockets", "sockets = ['/s']", ""},
           {"hosts", "hosts = ['*.example.com']", "hosts = ['a.example.com:443']"},
           {"private_hosts", "private_hosts = ['db.example']", ""},
           {"install_hosts", "install_hosts = ['cdn.example']", ""},
           {"pass_env", "pass_env = ['A']", ""},
           {"secrets", "secrets.A = { from = 'env:A', deliver = 'plain' }", ""},
           {"exec", "", "exec = ['git']"},
           {"limits", "", "limits.call_seconds = 5"},
           {"fresh", "", "fresh = true"},
           {"isolation", "isolation = 'landlock'", ""},
           {"network", "network = 'unfiltered'", "hosts = ['example.com']"},
           {"display", "display = true", ""},
           {"dev", "dev = true", ""},
           {"inspect", "inspect = false", ""},
           {"undo", "undo = false", ""},
           {"pin", "", "pin = 'strict'"},
           {"tools", "tools.'rm_*'.mode = 'deny'",
            "tools.'rm_*'.mode = 'deny'\ntools.'delete_*'.mode = 'ask'"},
           {"tools", "tools.'*'.mode = 'deny'\ntools.a.mode = 'ask'", "tools.'*'.mode = 'deny'"},
           {"tools", "tools.a.args.b.one_of = [1, 2]", "tools.a.args.b.one_of = [2]"},
           {"tools", "tools.a.waive = ['x']", ""},
           {"resources", "", "resources.'file:*'.mode = 'deny'"},
           {"prompts", "", "prompts.a.mode = 'ask'"},
           {"sampling", "sampling = 'allow'", ""},
           {"elicitation", "", "elicitation = 'deny'"},
           {"methods", "methods = ['x/y']", ""},
           {"flagged_results", "", "flagged_results = 'hold'"},
           {"flagged_definitions", "", "flagged_definitions = 'withhold'"},
           {"labels", "labels = []", "labels = ['private']"}}) {
    EXPECT_THAT(widenings(entry_with(wide), entry_with(narrow)), ElementsAre()) << narrow;
    EXPECT_THAT(widenings(entry_with(narrow), entry_with(wide)), ElementsAre(key)) << wide;
  }
}

TEST(Widening, WhatOnlyLooksNarrowerIsNot) {
  EXPECT_THAT(widenings(entry_with("read = ['~']"), entry_with("read = ['~/.ssh']")), ElementsAre("read"));
  EXPECT_THAT(widenings(entry_with("read = ['/a']"), entry_with("read = ['/a/../b']")), ElementsAre("read"));
  EXPECT_THAT(widenings(entry_with("read = ['/a']"), entry_with("read = ['/ab']")), ElementsAre("read"));
  EXPECT_THAT(widenings(entry_with("env.READ_ONLY = '1'"), entry_with("")), ElementsAre("env"));
}

TEST(Rules, TheMostSpecificDecides) {
  const Entry entry = entry_with(
      "tools.read_file.mode = 'allow'\ntools.'*' = { mode = 'deny', args.path.no_shell = true }\n"
      "tools.'read_*'.mode = 'allow'\ntools.'*_file'.mode = 'ask'\nprompts.'a*'.mode = 'deny'");
  EXPECT_EQ(rule_for_tool(entry, "read_file").mode, Mode::allow);
  EXPECT_EQ(rule_for_tool(entry, "read_my_file").pattern, "*_file");
  EXPECT_EQ(rule_for_tool(entry, "other").mode, Mode::deny);
  EXPECT_EQ(rule_for_tool(entry, "read_file").args.size(), 1);
  EXPECT_EQ(rule_for(entry.prompts, "ab").mode, Mode::deny);
  EXPECT_EQ(rule_for(entry.prompts, "b").mode, Mode::allow);
}

}  // namespace
}  // namespace bulkhead::policy

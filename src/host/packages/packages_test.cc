#include "host/packages/packages.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "host/packages/cache.h"
#include "host/packages/npx_data.h"
#include "support/scratch.h"

namespace bulkhead::packages {
namespace {

using ::testing::ElementsAre;
using testing::error_of;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using testing::must;

class Package : public ::testing::Test {
 protected:
  // What npm would unpack for "tool".
  void unpack(const std::string& tree) const {
    home.write(tree + "/node_modules/tool/package.json", R"({"name":"tool","bin":"dist/index.js"})");
    home.write(tree + "/node_modules/tool/README.md", "shipped");
    home.write(tree + "/node_modules/tool/dist/index.js", "#!/usr/bin/env -S node --no-warnings\r\n");
    must(make_folders(tree + "/node_modules/.bin"));
    ASSERT_EQ(::symlink("../tool/dist/index.js", (tree + "/node_modules/.bin/tool").c_str()), 0);
    home.write(tree + "/node_modules/.package-lock.json", "{}");
  }

  void write_later(const std::string& path, std::string_view bytes, time_t seconds) const {
    const timespec later{::time(nullptr) + seconds, 0};
    ASSERT_EQ(::utimensat(AT_FDCWD, home.write(path, bytes).c_str(), std::array{later, later}.data(), 0), 0);
  }

  static std::string sample(std::string_view name) {
    return must(read_file(join_path("tests/samples", name)));
  }

  testing::Scratch home;
  std::array<char*, 1> no_variables{};
  Caller caller{Environment(no_variables.data()),
                {.home = home.path(), .state = home.path("state"), .cache = home.path("cache")}};
  policy::Entry entry{.name = "s", .backend = policy::Local{{"npx", "-y", "tool", "--flag"}}};
};

TEST_F(Package, ARecordOfTheFirstReleaseInstallsFromNpmsOwnDefaultRegistry) {
  Json record = must(parse_json(sample("package-record-1.json")));
  Strings reachable;
  const RunStep npm = [&](const Step& step) -> Result<StepOutcome> {
    if (step.entry.command().back() == "registry") {
      must(write_all(step.output, "https://default.example/\n"));
    } else {
      reachable = step.entry.private_hosts;
      unpack(step.mounts.front().source);
    }
    return StepOutcome{};
  };
  entry.imposed.is_bound = true;
  const Prepared prepared = must(prepare(entry, caller, record, npm, ""));
  EXPECT_THAT(reachable, ElementsAre("default.example:443"));
  EXPECT_EQ(prepared.record, record);
  EXPECT_THAT(prepared.command, ElementsAre("node", "--no-warnings",
                                            "/bulkhead/package/node_modules/tool/dist/index.js", "--flag"));
  EXPECT_EQ(prepared.mounts.size(), 1U);  // With no data key, nothing is writable.

  record.get_object()["version"] = 2;
  EXPECT_THAT(error_of(prepare(entry, caller, record, npm, "")), HasSubstr("newer bulkhead"));
  EXPECT_THAT(error_of(prepare(entry, caller, JsonObject{{"version", 1}}, npm, "")), HasSubstr("damaged"));
}

TEST_F(Package, ASealOfTheFirstReleaseStillVouchesForItsTree) {
  unpack(home.path("cache/packages/id"));
  home.write("state/package-seals/id.json", sample("package-seal-1.json"));
  EXPECT_TRUE(must(Cache(caller.folders).open("id")));
}

TEST_F(Package, ALedgerOfTheFirstReleaseStillTellsWhichCopyIsUnchanged) {
  const std::string npx = home.path(".npm/_npx/62b95004b6eb5f43");
  unpack(npx);
  write_later(npx + "/node_modules/tool/dist/memory.jsonl", "new", 10);
  const std::string kept = home.write("state/package-data/s/tool/program/memory.jsonl", "old");
  EXPECT_THAT(must(adopt_npx_data(entry, caller)), IsEmpty());
  home.write("state/package-data/s/tool/copied.json", sample("package-copied-1.json"));
  EXPECT_THAT(must(adopt_npx_data(entry, caller)), ElementsAre(kept));
}

TEST_F(Package, DataMovesFromAndToNpxButCodeDoesNot) {
  const std::string npx = home.path(".npm/_npx/62b95004b6eb5f43");
  const std::string dist = npx + "/node_modules/tool/dist";
  const std::string kept = home.path("state/package-data/s/tool/program");
  EXPECT_THAT(must(adopt_npx_data(entry, caller)), IsEmpty());
  unpack(npx);
  write_later(dist + "/memory.jsonl", "old", 10);
  EXPECT_THAT(must(adopt_npx_data(entry, caller)), ElementsAre(kept + "/memory.jsonl"));

  write_later(kept + "/memory.jsonl", "new", 20);
  EXPECT_THAT(must(adopt_npx_data(entry, caller)), IsEmpty());
  for (const char* planted :
       {"index.js", "index", "plugin.cjs", "package.json", "node_modules/zod/main", "../package/README.md"}) {
    write_later(join_path(kept, planted), "planted", 20);
  }
  EXPECT_THAT(must(return_npx_data(entry, caller)), ElementsAre(dist + "/memory.jsonl"));
  EXPECT_EQ(must(read_file(dist + "/memory.jsonl")), "new");
  EXPECT_THAT(must(list_folder(dist)),
              ElementsAre("index.js", "memory.jsonl", HasSubstr("memory.jsonl.aside-")));

  must(remove_tree(npx));
  EXPECT_THAT(error_of(return_npx_data(entry, caller)), HasSubstr("stays in " + parent_path(kept)));
}

}  // namespace
}  // namespace bulkhead::packages

#include "host/packages/cache.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "host/packages/package_data.h"
#include "host/packages/package_tree.h"
#include "support/sample_tree.h"
#include "support/scratch.h"

namespace bulkhead::packages {
namespace {

using ::testing::ElementsAre;
using testing::error_of;
using ::testing::HasSubstr;
using testing::must;

class SealedTree : public ::testing::Test {
 protected:
  void SetUp() override {
    scratch.write("made/a/index.js", "one");
    ASSERT_EQ(::symlink("a/index.js", scratch.path("made/link").c_str()), 0);
    tree = must(cache.publish("id", scratch.path("made"), JsonObject{{"digest", "d"}})).path;
    ASSERT_EQ(string_member(must(cache.open("id")).value().facts, "digest"), "d");
  }

  testing::Scratch scratch;
  Cache cache{{.state = scratch.path("state"), .cache = scratch.path("cache")}};
  std::string tree;
};

TEST_F(SealedTree, AnEditThatKeepsTheSizeAndTimeIsRefused) {
  struct stat before{};
  const Fd file = must(open_file(tree + "/a/index.js", O_WRONLY));
  ASSERT_EQ(::fstat(file.get(), &before), 0);
  must(write_all(file.get(), "two"));
  ASSERT_EQ(::futimens(file.get(), std::array{before.st_atim, before.st_mtim}.data()), 0);
  EXPECT_THAT(error_of(cache.open("id")), HasSubstr("the latest change is to a/index.js"));
}

TEST_F(SealedTree, AnAddedOrRemovedFileIsRefused) {
  scratch.write(tree + "/a/extra.js", "");
  EXPECT_THAT(error_of(cache.open("id")), HasSubstr("was changed"));
  must(remove_tree(tree + "/a/extra.js"));
  EXPECT_TRUE(must(cache.open("id")));
  must(remove_tree(tree + "/link"));
  EXPECT_THAT(error_of(cache.open("id")), HasSubstr("was changed"));
}

TEST_F(SealedTree, TheSameContentsInNewFilesAreAccepted) {
  scratch.write(tree + "/a/index.js", "one");
  EXPECT_TRUE(must(cache.open("id")));
}

TEST_F(SealedTree, WithoutItsSealItIsNotInstalled) {
  must(remove_tree(scratch.path("state")));
  EXPECT_FALSE(must(cache.open("id")));
}

TEST_F(SealedTree, OnlyALongUnusedTreeIsSweptAway) {
  const auto age = [&] {
    const std::array<timespec, 2> long_ago{};
    ASSERT_EQ(::utimensat(AT_FDCWD, scratch.path("state/package-seals/id.json").c_str(), long_ago.data(), 0),
              0);
  };
  cache.sweep();
  auto running = must(cache.open("id"));
  ASSERT_TRUE(running);
  age();
  cache.sweep();
  EXPECT_TRUE(path_exists(tree));
  running.reset();
  cache.sweep();
  EXPECT_FALSE(path_exists(tree));
}

TEST(TreeDigest, IsTheOneThatTheFirstReleaseMade) {
  const testing::Scratch scratch;
  EXPECT_EQ(must(digest_contents(testing::write_sample_tree(scratch))),
            "sha256:d08d1f32ba58025d967836e0178beec5c3f334098710834063712af83333a4f0");
}

TEST(ShadowingNames, AreThoseThatNodeTriesFirst) {
  const testing::Scratch code;
  for (const char* file : {"index.js", "table.json", "lib/index.js", "README.md"}) code.write(file, "");
  EXPECT_THAT(shadowing_names(code.path(), must(list_folder(code.path()))),
              ElementsAre("index", "lib.js", "lib.json", "lib.node", "node_modules", "package.json", "table",
                          "table.js"));
}

}  // namespace
}  // namespace bulkhead::packages

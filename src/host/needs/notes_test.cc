#include "host/needs/notes.h"

#include "support/scratch.h"

namespace bulkhead::learn {
namespace {

TEST(Notes, OpensTheFirstStoredFormat) {
  const Notes notes = testing::must(read_notes({.path = "tests/samples/learn-v1.json"}));
  EXPECT_EQ(notes.needs, (std::set<Need>{{GrantKey::exec, "/usr/bin/git"}, {GrantKey::read, "/srv/data"}}));
  EXPECT_EQ(notes.watch_until, 2000);
  EXPECT_EQ(notes.reviewed, 1000);
}

TEST(Notes, RefusesANewerFormat) {
  const testing::Scratch scratch;
  EXPECT_THAT(testing::error_of(read_notes({.path = scratch.write("notes.json", R"({"version":2})")})),
              ::testing::HasSubstr("upgrade"));
}

}  // namespace
}  // namespace bulkhead::learn

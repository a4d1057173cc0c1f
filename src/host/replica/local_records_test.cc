#include "host/replica/local_records.h"

#include <ctime>

#include "lib/base/files.h"
#include "support/scratch.h"

namespace bulkhead::serve {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using testing::must;

class RecordFiles : public ::testing::Test {
 protected:
  void write(std::vector<messages::UserRecord> records) {
    must(store.run({.changes = {{"ann", std::move(records)}}}));
  }

  // As a new process finds them.
  Strings loaded(const std::string& user = "ann", const std::string& origin = "http://one") const {
    const auto outcome = must(LocalRecords(folders, origin).run({.claims = {user}}));
    if (outcome.places.at(0).kind != messages::UserPlace::Kind::here) return {"unreadable"};
    Strings pairs;
    for (const auto& record : outcome.places[0].records) pairs.push_back(record.key + "=" + record.value);
    return pairs;
  }

  Strings files() const { return must(list_folder(folders.state + "/serve-records")); }
  std::string file() const { return folders.state + "/serve-records/" + files().at(0); }

  testing::Scratch scratch;
  Folders folders{.state = scratch.path("state")};
  LocalRecords store{folders, "http://one"};
  const int64_t later = std::time(nullptr) + 1000;
};

TEST_F(RecordFiles, TheLatestValuesComeBackForTheirOwnUserAndOrigin) {
  write({{"a", "1", later}, {"b", "\xff\n", later}, {"c", "1", later}, {"expired", "1", 1}});
  write({{"a", "2", later}, {"c", "", 0}});
  EXPECT_THAT(loaded(), ElementsAre("a=2", "b=\xff\n"));
  EXPECT_THAT(loaded("bob"), IsEmpty());
  EXPECT_THAT(loaded("ann", "http://two"), IsEmpty());
}

TEST_F(RecordFiles, AWriteThatWasCutShortSpoilsNoOtherAndANewerVersionIsRefused) {
  write({{"a", "1", later}});
  must(replace_file(file(), must(read_file(file())) + "\n[{\"key\":\"Y"));
  write({{"b", "2", later}});
  EXPECT_THAT(loaded(), ElementsAre("a=1", "b=2"));
  must(replace_file(file(), R"({"version":2})"));
  EXPECT_THAT(loaded(), ElementsAre("unreadable"));
}

TEST_F(RecordFiles, AFileStaysSmallAndGoesWithItsLastRecord) {
  for (int time = 0; time < 300; ++time) write({{"a", std::string(10000, 'x'), later}});
  EXPECT_LT(must(read_file(file())).size(), 400'000U);
  write({{"a", "", 0}});
  EXPECT_THAT(loaded(), IsEmpty());
  EXPECT_THAT(files(), IsEmpty());
}

}  // namespace
}  // namespace bulkhead::serve

#include "confined/replica/user_records.h"

#include <ctime>

#include "support/scratch.h"

namespace bulkhead::serve {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

class StoredRecords : public ::testing::Test {
 protected:
  void wait_as(const std::string& name) {
    records.when_stored(
        [this, name](const Result<>& stored) { done.push_back(stored ? name : name + " failed"); });
  }

  Strings begin_write() {
    Strings changes;
    for (const auto& [key, value, expires] : records.begin_write())
      changes.push_back(expires == 0 ? "no " + key : fmt::format("{}={}", key, value));
    return changes;
  }

  const int64_t later = std::time(nullptr) + 1000;
  bool flow_changed = false;
  Strings done;
  UserRecords records{{{"old", "1", later}, {"expired", "2", 1}}, {[] {}, [this] { return flow_changed; }}};
};

TEST_F(StoredRecords, AWaitEndsOnlyWithAWriteThatBeganAfterItsChanges) {
  EXPECT_EQ(records.find("expired"), nullptr);
  wait_as("nothing");
  records.erase("old");
  wait_as("first");
  EXPECT_THAT(begin_write(), ElementsAre("no old"));
  wait_as("same");
  flow_changed = true;
  wait_as("flow");
  records.end_write(true);
  EXPECT_THAT(done, ElementsAre("nothing", "first", "same"));

  flow_changed = false;
  EXPECT_FALSE(records.is_stored());
  EXPECT_THAT(begin_write(), IsEmpty());
  records.end_write(true);
  EXPECT_EQ(done.back(), "flow");
  EXPECT_TRUE(records.is_stored());
}

TEST_F(StoredRecords, AFailedWriteIsTriedAgainWithTheLatestValues) {
  records.put("a", "1", later);
  records.put("b", "1", later);
  wait_as("patient");
  begin_write();
  records.put("a", "2", later);
  records.end_write(false);
  EXPECT_THAT(done, IsEmpty());
  records.fail_waiting({"down"});
  EXPECT_FALSE(records.is_stored());
  EXPECT_THAT(begin_write(), ElementsAre("a=2", "b=1"));
  records.end_write(true);
  EXPECT_TRUE(records.is_stored());

  records.cut_off({"moved"});
  wait_as("late");
  EXPECT_THAT(done, ElementsAre("patient failed", "late failed"));
}

TEST_F(StoredRecords, ARecordWithNoRoomFailsItsWaitAndNoOther) {
  const std::string half(UserRecords::kMostBytes / 2, 'x');
  const auto keep = [&](const std::string& key, int64_t expires) {
    records.put(key, half, expires);
    wait_as(key);
    begin_write();
    records.end_write(true);
  };
  keep("lapsed", 1);
  keep("a", later);
  keep("b", later);
  EXPECT_EQ(records.find("b"), nullptr);
  keep("a", later);
  records.erase("a");
  keep("b", later);
  EXPECT_THAT(done, ElementsAre("lapsed", "a", "b failed", "a", "b"));
}

}  // namespace
}  // namespace bulkhead::serve

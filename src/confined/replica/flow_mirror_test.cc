#include "confined/replica/flow_mirror.h"

#include <sys/mman.h>

#include <map>
#include <random>

#include "support/scratch.h"

namespace bulkhead::serve {
namespace {

using messages::UserRecord;
using testing::error_of;
using ::testing::HasSubstr;
using testing::must;

constexpr int64_t kSomeDay = 1'800'000'000;

// One replica's copy of a user's flow state.
struct MirroredSession {
  static Result<MirroredSession> from(const std::map<std::string, UserRecord>& stored, int64_t now) {
    Fd file(::memfd_create("flow", MFD_CLOEXEC));
    TRY(write_all(file.get(), std::string(flow::kFirstTable, '\0')));
    flow::State state = TRY(flow::State::map(file.get()));
    state.header().magic = flow::kSessionMagic;
    state.header().version = flow::kSessionVersion;
    state.header().key[0] = std::random_device()();
    std::vector<UserRecord> records;
    records.reserve(stored.size());
    for (const auto& [key, record] : stored) records.push_back(record);
    FlowMirror mirror = TRY(FlowMirror::restore(TRY(duplicate(file.get())), records, now));
    return MirroredSession{std::move(file), std::move(state), std::move(mirror)};
  }

  flow::Member& member(size_t index) const {
    state.header().member_count =
        std::max<uint32_t>(state.header().member_count, static_cast<uint32_t>(index) + 1);
    return state.header().members[index];
  }

  void store(std::map<std::string, UserRecord>& stored, int64_t now) {
    for (const UserRecord& record : mirror.take_changes(now)) {
      stored[record.key] = record;
      if (record.expires == 0) stored.erase(record.key);
    }
  }

  Fd file;
  flow::State state;
  FlowMirror mirror;
};

TEST(FlowMirror, EveryStoredPrintSurvivesMovesAndNewSnapshots) {
  std::mt19937_64 random(1);  // NOLINT(cert-msc32-c, cert-msc51-cpp, bugprone-random-generator-seed)
  std::map<std::string, UserRecord> stored;
  std::vector<std::pair<size_t, flow::Print>> added;
  auto session = must(MirroredSession::from(stored, kSomeDay));
  const uint64_t key = session.state.header().key[0];
  for (size_t step = 1; step <= 4800; ++step) {
    const size_t member = random() % 3;
    std::vector<flow::Print> prints(step % 1600 == 0 ? 40000 : 3);  // The large ones need a second table.
    for (flow::Print& print : prints) added.emplace_back(member, print = random());
    session.state.add(session.member(member).private_text, prints, 4);
    ASSERT_TRUE(session.mirror.has_changes());
    session.store(stored, kSomeDay);
    ASSERT_FALSE(session.mirror.has_changes());
    if (step % 800 == 0) session = must(MirroredSession::from(stored, kSomeDay));
  }
  EXPECT_LT(stored.size(), 4000U);
  EXPECT_EQ(session.state.header().key[0], key);
  for (const auto& [member, print] : added)
    ASSERT_TRUE(session.state.contains(session.member(member).private_text, print));
  EXPECT_FALSE(session.state.contains(session.member(0).private_text, random()));
}

TEST(FlowMirror, AFlagOrACredentialIsAChangeAndAnAnswerAloneIsNot) {
  std::map<std::string, UserRecord> stored;
  auto session = must(MirroredSession::from(stored, kSomeDay));
  session.member(1).gave = flow::kGaveAnything;
  session.store(stored, kSomeDay);
  session.state.header().last_used += 5;
  EXPECT_FALSE(session.mirror.has_changes());

  session.member(1).content_allowed_from[100] = 1;
  EXPECT_TRUE(session.mirror.has_changes());
  session.store(stored, kSomeDay);
  session.state.header().held_count = 3;
  session.store(stored, kSomeDay);
  session.state.header().held[2].length = 40;
  session.store(stored, kSomeDay);

  const auto moved = must(MirroredSession::from(stored, kSomeDay + 60));
  EXPECT_EQ(moved.member(1).gave, flow::kGaveAnything);
  EXPECT_EQ(moved.member(1).content_allowed_from[100], 1);
  EXPECT_EQ(moved.state.header().held[2].length, 40U);
}

TEST(FlowMirror, ASeriesWithAPartMissingIsRefusedUntilItsSessionWouldHaveEnded) {
  std::map<std::string, UserRecord> whole;
  auto session = must(MirroredSession::from(whole, kSomeDay));
  for (size_t member = 0; member < 3; ++member) {
    session.member(member).gave = flow::kGavePrivate;
    session.store(whole, kSomeDay);
  }
  EXPECT_EQ(must(MirroredSession::from(whole, kSomeDay)).state.members().size(), 3U);
  for (const int missing : {0, 1}) {
    auto stored = whole;
    stored.erase(std::next(stored.begin(), missing));
    EXPECT_THAT(error_of(MirroredSession::from(stored, kSomeDay)), HasSubstr("damaged"));
    EXPECT_TRUE(must(MirroredSession::from(stored, kSomeDay + (2 * flow::kIdleSessionSeconds)))
                    .state.members()
                    .empty());
  }
  whole.rbegin()->second.value.pop_back();
  EXPECT_THAT(error_of(MirroredSession::from(whole, kSomeDay)), HasSubstr("damaged"));
}

}  // namespace
}  // namespace bulkhead::serve

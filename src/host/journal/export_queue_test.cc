#include "host/journal/export_queue.h"

#include <fcntl.h>
#include <gtest/gtest.h>

#include "host/journal/launch_journal.h"
#include "lib/base/files.h"
#include "support/scratch.h"

namespace bulkhead::journal {
namespace {

using testing::must;

class Queue : public ::testing::Test {
 protected:
  Launch start(int records) const {
    Launch launch = must(Launch::open({{Environment(nullptr), folders}, "files"}));
    must(queue.enlist(launch.id(), {}));
    for (int at = 0; at < records; ++at) must(launch.append({.subject = "a"}));
    return launch;
  }

  void add_bytes(const Launch& launch, std::string_view bytes) const {
    const Fd file = must(open_file(Layout(folders).segment(launch.id(), 1), O_WRONLY | O_APPEND));
    must(write_all(file.get(), bytes));
  }

  const testing::Scratch scratch;
  const Folders folders{.state = scratch.path("state")};
  const ExportQueue queue{folders, "https://otel.example.com:4318"};
};

TEST_F(Queue, ALineThatTheHeadDoesNotCoverIsNotTaken) {
  const Launch launch = start(2);
  add_bytes(launch, "{}\n");
  QueuedLaunch queued = must(queue.survey()).at(0);
  EXPECT_EQ(must(take_lines(queued, 1)).count, 1U);
  EXPECT_EQ(must(take_lines(queued, 1 << 20)).count, 1U);
  EXPECT_EQ(must(take_lines(queued, 1 << 20)).count, 0U);
}

TEST_F(Queue, ALaunchStaysWhileItRunsOrHasWrittenMore) {
  std::optional<Launch> launch = start(1);
  const QueuedLaunch earlier = must(queue.survey()).at(0);
  EXPECT_FALSE(queue.strike_off(earlier));
  must(launch->append({.subject = "b"}));
  launch.reset();
  EXPECT_FALSE(queue.strike_off(earlier));
  EXPECT_TRUE(queue.strike_off(must(queue.survey()).at(0)));
  EXPECT_TRUE(must(queue.survey()).empty());
}

TEST_F(Queue, TheSampleOpensAndItsMissingRecordsAreCounted) {
  must(queue.set_up());
  for (const std::string name : {"status.json", "launches/20260131T120000-0000abcdef"})
    must(replace_file(queue.folder() + "/" + name,
                      must(read_file(BULKHEAD_SAMPLES "/journal-export-1/" + name))));
  EXPECT_EQ(must(queue.read_status()).lost, (Losses{3, 2, 1}));
  QueuedLaunch queued = must(queue.survey()).at(0);
  EXPECT_EQ(queued.cursor, (Cursor{1, 700, 2}));
  EXPECT_EQ(must(take_lines(queued, 1)).missing, 7U);
}

}  // namespace
}  // namespace bulkhead::journal

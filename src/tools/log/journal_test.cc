#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "confined/journal/confined_writer.h"
#include "host/journal/journal_paths.h"
#include "host/journal/launch_journal.h"
#include "host/journal/ledger.h"
#include "host/journal/retention.h"
#include "lib/base/process.h"
#include "lib/ipc/wire.h"
#include "model/journal/chain.h"
#include "support/scratch.h"
#include "tools/log/journal_reader.h"
#include "tools/log/journal_verify.h"

namespace bulkhead::journal {
namespace {

using ::testing::ElementsAre;
using testing::error_of;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using testing::must;
using ::testing::Not;

constexpr int64_t kTestDay = 86'400'000;

Event numbered(int number) {
  return {.kind = EventKind::call,
          .verdict = number % 5 == 0 ? Verdict::refuse : Verdict::allow,
          .subject = fmt::format("n{}", number)};
}

class Journal : public ::testing::Test {
 protected:
  Launch start(int records, const policy::JournalSettings& settings = {}, std::string_view server = "files") {
    Launch launch = must(Launch::open({{Environment(nullptr), folders}, std::string(server), settings}));
    for (int i = 1; i <= records; ++i) must(launch.append(numbered(i)));
    return launch;
  }

  std::string finished(int records, const policy::JournalSettings& settings = {}) {
    Launch launch = start(records, settings);
    must(launch.close());
    return launch.id();
  }

  // Runs `body` as the gate would be run, with this process as its monitor.
  static ExitStatus in_gate(Launch& launch, const std::function<void(Writer&)>& body) {
    Process gate = must(fork_process(launch.writer_descriptors(), [&] {
      Writer writer = journal::confined_writer(launch.hand_out());
      body(writer);
      return 0;
    }));
    const auto loop = must(EventLoop::create());
    launch.attend(*loop, [] { ADD_FAILURE() << "a malformed request"; });
    const Watch ended(*loop, gate.fd(), Watch::kRead, [&](uint32_t) { loop->stop(); });
    loop->run();
    must(launch.close());
    return gate.wait();
  }

  void edit_lines(const std::string& launch, const std::function<void(Strings&)>& edit) {
    const std::string text = must(read_file(layout.segment(launch, 1)));
    Strings lines;
    for (const auto line : split(trim(text), '\n')) lines.push_back(std::string(line) + '\n');
    edit(lines);
    must(replace_file(layout.segment(launch, 1), join(lines, "")));
  }

  void edit_head(const std::string& launch, const std::function<void(Head&)>& edit) {
    Head head;
    std::memcpy(&head, must(read_file(layout.head(launch))).data(), sizeof head);
    edit(head);
    must(replace_file(layout.head(launch), {reinterpret_cast<const char*>(&head), sizeof head}));
  }

  // As "kind@sequence", with "!" for tampering.
  Strings findings() {
    Strings found;
    for (const auto& finding : must(verify(folders)).findings) {
      found.push_back(fmt::format("{}{}@{}", finding.is_tampering() ? "!" : "", spelling(finding.kind),
                                  finding.sequence));
    }
    return found;
  }

  Strings subjects(const Filter& filter, size_t limit = 1000) {
    Strings found;
    for (const auto& record : must(read_page(folders, filter, limit)).records)
      found.push_back(record.event.subject);
    return found;
  }

  testing::Scratch scratch;
  Folders folders{.state = scratch.path("state")};
  Layout layout{folders};
};

TEST_F(Journal, KeepsARecordsContextButNoArgumentValue) {
  Launch launch = start(0);
  const auto arguments =
      must(json::Document::parse(R"({"path":"hunter2","n":31337,"list":[1,2],"a\u001b":{}})"));
  const Origin origin{"ann", "4bf9", 2, "an editor"};
  const Event event{EventKind::call, Verdict::refuse,      "write", Rule::named("tools.write.mode"),
                    "Denied.",       fix::Approve{"files"}};
  must(launch.append(event, {.call = 7, .tool = "write", .arguments = arguments.root(), .origin = &origin}));

  const Record record = must(read_page(folders, {}, 5)).records.at(0);
  EXPECT_EQ(record.event, text_of(event));
  EXPECT_EQ(record.origin, origin);
  EXPECT_EQ(std::tie(record.call, record.tool, record.server), std::tuple(7U, "write", "files"));
  EXPECT_EQ(to_json(member(record_to_json(record), "arguments")),
            R"j({"a\\u{1b}":"object(0)","list":"array(2)","n":"number","path":"string(7)"})j");
  EXPECT_THAT(must(read_file(layout.segment(launch.id(), 1))), Not(HasSubstr("hunter2")));
}

TEST_F(Journal, UntouchedLaunchesVerifyWhetherClosedRunningOrKilled) {
  EXPECT_TRUE(must(verify(folders)).intact());
  finished(3);
  start(4);
  const Launch running = start(5);
  start(0);
  EXPECT_THAT(findings(), IsEmpty());
  EXPECT_EQ(must(verify(folders)).records, 12U);
}

TEST_F(Journal, NamesEachKindOfEdit) {
  const std::vector<std::pair<std::string, std::function<void(Strings&)>>> edits{
      {"!edited@5", [](Strings& lines) { lines[4] = replace_all(lines[4], "refuse", "allow"); }},
      {"!removed@1", [](Strings& lines) { lines.erase(lines.begin()); }},
      {"!removed@3", [](Strings& lines) { lines.erase(lines.begin() + 2); }},
      {"!reordered@2", [](Strings& lines) { std::swap(lines[1], lines[3]); }},
      {"!added@3", [](Strings& lines) { lines[1] += lines[1]; }},
      {"!added@7", [](Strings& lines) { lines.emplace_back("{"); }},
      {"!cut@6", [](Strings& lines) { lines.pop_back(); }},
      {"!cut@6", [](Strings& lines) { lines.back().resize(40); }}};
  for (const auto& [expected, edit] : edits) {
    must(remove_tree(folders.state));
    edit_lines(finished(6), edit);
    EXPECT_THAT(findings(), ElementsAre(expected));
  }
}

TEST_F(Journal, NoticesAnyChangedByte) {
  const std::string path = layout.segment(finished(2), 1);
  const std::string original = must(read_file(path));
  const Fd file = must(open_file(path, O_WRONLY));
  for (size_t at = 0; at < original.size(); ++at) {
    const char changed = static_cast<char>(original[at] ^ 0x20);
    ASSERT_EQ(::pwrite(file.get(), &changed, 1, static_cast<off_t>(at)), 1);
    EXPECT_FALSE(must(verify(folders)).intact()) << at;
    ASSERT_EQ(::pwrite(file.get(), &original[at], 1, static_cast<off_t>(at)), 1);
  }
  EXPECT_THAT(findings(), IsEmpty());
}

TEST_F(Journal, AHeadCannotBeMadeToFitAShortenedChain) {
  const std::string launch = start(4).id();
  std::string tag;
  edit_lines(launch, [&](Strings& lines) {
    lines.pop_back();
    tag = tag_of_line(trim(lines.back()));
  });
  edit_head(launch, [&](Head& head) {
    for (Position& slot : head.slots) {
      slot.sequence = 3;
      tag.copy(slot.digest.data(), kTagSize);
    }
  });
  EXPECT_THAT(findings(), ElementsAre("!head@4"));
  edit_head(launch, [](Head& head) { head.synced.boot[0] = 'x'; });
  EXPECT_THAT(findings(), ElementsAre("!head@0"));
}

TEST_F(Journal, NoticesDeletedFiles) {
  const std::string launch = finished(3);
  const std::string records = must(read_file(layout.segment(launch, 1)));
  must(remove_tree(layout.segment(launch, 1)));
  EXPECT_THAT(findings(), ElementsAre("!deleted@1"));
  must(remove_tree(layout.head(launch)));
  EXPECT_THAT(findings(), ElementsAre("!deleted@0"));
  must(replace_file(layout.segment(launch, 1), records));
  EXPECT_THAT(findings(), ElementsAre("!head@0"));
  must(remove_tree(layout.key()));
  EXPECT_THAT(findings(), ElementsAre("!key@0"));
}

TEST_F(Journal, ALaterLaunchDoesNotCoverUpARemovedLedger) {
  finished(1);
  must(remove_tree(layout.ledger()));
  EXPECT_THAT(findings(), ElementsAre("!ledger@0"));
  finished(1);
  EXPECT_THAT(findings(), ElementsAre("!ledger@0"));
}

TEST_F(Journal, ATornTailIsNotTampering) {
  edit_lines(start(3).id(), [](Strings& lines) { lines.push_back(lines[0].substr(0, 50)); });
  EXPECT_THAT(findings(), ElementsAre("torn@4"));
}

TEST_F(Journal, AfterAPowerCutOnlySyncedRecordsAreOwed) {
  const std::string launch = start(6).id();
  edit_head(launch, [&](Head& head) {
    head.synced =
        make_checkpoint(must(launch_key(layout, launch)), {.sequence = 3}, false, "an earlier boot");
  });
  edit_lines(launch, [](Strings& lines) { lines[4].assign(lines[4].size(), '\0'); });
  EXPECT_THAT(findings(), ElementsAre("unsynced@5"));
  edit_lines(launch, [](Strings& lines) { lines.resize(2); });
  EXPECT_THAT(findings(), ElementsAre("!cut@3"));
}

TEST_F(Journal, AFailedWriteIsReportedAndLeavesTheChainWhole) {
  Launch launch = start(1);
  const ExitStatus status = in_gate(launch, [](Writer& writer) {
    std::signal(SIGXFSZ, SIG_IGN);
    rlimit size{400, RLIM_INFINITY};
    ::setrlimit(RLIMIT_FSIZE, &size);
    if (!error_of(writer.append({.reason = std::string(900, 'x')})).contains("cannot write the journal"))
      ::_exit(1);
    size.rlim_cur = RLIM_INFINITY;
    ::setrlimit(RLIMIT_FSIZE, &size);
    must(writer.append(numbered(2)));
  });
  EXPECT_EQ(status.shell_code(), 0);
  EXPECT_THAT(subjects({}), ElementsAre("n2", "n1"));
  EXPECT_THAT(findings(), IsEmpty());
}

TEST_F(Journal, OneLongLaunchStaysBoundedAndVerifies) {
  constexpr uint64_t kMost = 64 << 10;
  Launch launch = start(1, {.max_size = kMost});
  const ExitStatus status = in_gate(launch, [](Writer& writer) {
    for (int i = 2; i <= 700; ++i) must(writer.append(numbered(i)));
  });
  EXPECT_EQ(status.shell_code(), 0);
  uint64_t total = 0;
  const auto segments = must(layout.segments());
  for (const auto& segment : segments) total += segment.size;
  EXPECT_LE(total, kMost);
  EXPECT_THAT(subjects({}, 1), ElementsAre("n700"));
  EXPECT_THAT(findings(), ElementsAre("retention@1"));
  must(remove_tree(segments.front().path));
  EXPECT_THAT(findings(), ElementsAre("retention@1", fmt::format("!removed@{}", segments.front().first)));
}

TEST_F(Journal, RetentionTakesOldLaunchesButNotRunningOnes) {
  finished(2);
  start(2);
  const Launch running = start(1);
  must(tidy(layout, running.id(), policy::JournalSettings{}, unix_milliseconds() + (29 * kTestDay)));
  EXPECT_EQ(subjects({}).size(), 5U);
  must(tidy(layout, running.id(), policy::JournalSettings{}, unix_milliseconds() + (31 * kTestDay)));
  EXPECT_THAT(subjects({}), ElementsAre("n1"));
  EXPECT_THAT(findings(), ElementsAre("retention@0"));
}

TEST_F(Journal, FiltersRecords) {
  Launch files = start(10);
  Launch git = start(0, {}, "git");
  must(git.append({.kind = EventKind::egress, .verdict = Verdict::refuse, .subject = "Api.Example"},
                  {.call = 3, .tool = "push"}));
  EXPECT_THAT(subjects({.server = "files", .verdicts = {"refuse"}}), ElementsAre("n10", "n5"));
  for (const Filter& filter : std::vector<Filter>{{.server = "git"},
                                                  {.launch = git.id()},
                                                  {.tool = "push"},
                                                  {.call = 3},
                                                  {.kinds = {"pin", "egress"}},
                                                  {.text = "api.EX"}}) {
    EXPECT_THAT(subjects(filter), ElementsAre("Api.Example"));
  }
  EXPECT_THAT(subjects({.text = "sequence"}), IsEmpty());
  EXPECT_THAT(subjects({.since = unix_milliseconds() + 1}), IsEmpty());
  EXPECT_THAT(subjects({.until = unix_milliseconds() - kTestDay}), IsEmpty());
}

TEST_F(Journal, PagesCoverEveryRecordOnceInOrder) {
  Launch one = start(0);
  Launch two = start(0);
  for (int i = 0; i < 100; ++i) must((i % 3 == 0 ? one : two).append(numbered(i)));
  Strings cursors;
  for (Page page{.more = true}; page.more;) {
    page = must(read_page(folders, {}, 7, cursors.empty() ? "" : cursors.back()));
    for (const auto& record : page.records) cursors.push_back(record.cursor());
  }
  EXPECT_EQ(cursors.size(), 100U);
  EXPECT_EQ(std::ranges::adjacent_find(cursors, std::less_equal()), cursors.end());
}

TEST_F(Journal, ReadsMoreFilesAndRecordsThanOneMessageHolds) {
  for (int launch = 0; launch < 70; ++launch) start(10);
  EXPECT_EQ(subjects({}).size(), 700U);
}

TEST_F(Journal, ALineThatNoWriterMakesIsClippedAndEscaped) {
  Launch launch = start(0);
  must(launch.append({.subject = "plain"}, {.call = 1, .tool = "TOOL"}));
  edit_lines(launch.id(), [](Strings& lines) {
    lines[0] = replace_all(lines[0], "TOOL", "\\u001b" + std::string(1 << 20, 'a'));
  });
  const Record record = must(read_page(folders, {}, 5)).records.at(0);
  EXPECT_EQ(record.event.subject, "plain");
  EXPECT_TRUE(record.tool.starts_with("\\u{1b}aaa"));
  EXPECT_EQ(record.tool.size(), Record::kLongestField + std::string_view("…").size());
}

TEST(ParsedRecord, IsRefusedUnlessShortAndSafeToShow) {
  const auto passes = [](const Record& record) {
    return ipc::decode<Record>(ipc::encode<Record>(record).bytes).has_value();
  };
  EXPECT_TRUE(passes({.server = "café \\u{1b}", .arguments = {{"path", "string(3)"}}}));
  EXPECT_FALSE(passes({.server = "\x1b[2J"}));
  EXPECT_FALSE(passes({.event = {.reason = "one\ntwo"}}));
  EXPECT_FALSE(passes({.arguments = {{"path", "\u200b"}}}));
  EXPECT_FALSE(passes({.tool = std::string(2 * Record::kLongestField, 'a')}));
}

TEST_F(Journal, FollowsOnlyWhatIsNew) {
  Launch launch = start(5);
  Follower follower = must(Follower::start(folders, {.verdicts = {"refuse"}}));
  EXPECT_THAT(must(follower.take()), IsEmpty());
  must(launch.append(numbered(10)));
  start(5);
  EXPECT_EQ(must(follower.take()).size(), 2U);
  EXPECT_THAT(must(follower.take()), IsEmpty());
}

}  // namespace
}  // namespace bulkhead::journal

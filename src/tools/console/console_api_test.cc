#include "tools/console/console_api.h"

#include <array>
#include <utility>
#include <vector>

#include "host/journal/launch_journal.h"
#include "support/scratch.h"

namespace bulkhead::console {
namespace {

using messages::ConsoleRequest;
using testing::error_of;
using ::testing::HasSubstr;
using testing::must;

constexpr const char* kToken = "0123456789abcdef";

// The test plays the HTTP process.
class ConsoleRequests : public ::testing::Test {
 protected:
  ConsoleRequests() { must(journal::record(caller, "files", {.subject = "a private subject"})); }

  Result<> submit(const ConsoleRequest& request) {
    must(channels.second.send<ConsoleRequest>(request));
    return api.take_request(channels.first);
  }

  template <typename Action>
  Result<typename Action::Reply> ask(const char* token, Action action) {
    must(submit({token, std::move(action)}));
    return must(channels.second.receive<Result<typename Action::Reply>>());
  }

  testing::Scratch scratch;
  std::array<char*, 1> no_variables{};
  Caller caller{.environment = Environment(no_variables.data()),
                .folders = {scratch.path("home"), scratch.path("config"), scratch.path("state"),
                            scratch.path("cache"), scratch.path("run")},
                .working_folder = scratch.path(),
                .policy_file = scratch.write("config/policy.toml", "version = 1\n")};
  Settings settings;
  std::unique_ptr<EventLoop> loop = must(EventLoop::create());
  std::pair<ipc::Channel, ipc::Channel> channels = must(ipc::Channel::make_pair());
  Api api{*loop, caller, settings, kToken};
};

TEST_F(ConsoleRequests, EveryActionNeedsTheTokenAgain) {
  EXPECT_THAT(must(ask(kToken, messages::ReadJournal{})), HasSubstr("a private subject"));
  for (const char* token : {"", "0123456789abcde", "0123456789abcdef0"}) {
    EXPECT_FALSE(must(ask(token, messages::CheckToken{})));
    EXPECT_TRUE(must(ask(kToken, messages::CheckToken{})));
    for (const ConsoleRequest& request :
         std::vector<ConsoleRequest>{{token, messages::GetOverview{}},
                                     {token, messages::ListWaiting{}},
                                     {token, messages::AnswerWaiting{"1", Scope::always}},
                                     {token, messages::DescribeOffer{}},
                                     {token, messages::AcceptOffer{}},
                                     {token, messages::RemoveGrant{}},
                                     {token, messages::ListChanges{}},
                                     {token, messages::ListChangedFiles{"1234"}},
                                     {token, messages::PlanUndo{"1234"}},
                                     {token, messages::ApplyUndo{"1234"}},
                                     {token, messages::ReadJournal{}},
                                     {token, messages::FollowJournal{}}}) {
      EXPECT_THAT(error_of(submit(request)), HasSubstr("without the token"));
    }
  }
  channels.first.close();
  EXPECT_EQ(must(read_all(channels.second.fd(), 100)), "");
}

TEST_F(ConsoleRequests, AReadOnlyConsoleTakesNoAnswer) {
  EXPECT_THAT(error_of(ask(kToken, messages::AnswerWaiting{"no-such-id", Scope::once})),
              HasSubstr("no-such-id"));
  settings.read_only_reason = "It is read-only.";
  EXPECT_EQ(error_of(ask(kToken, messages::AnswerWaiting{"no-such-id", Scope::once})), "It is read-only.");
  EXPECT_EQ(error_of(ask(kToken, messages::AcceptOffer{})), "It is read-only.");
  EXPECT_EQ(error_of(ask(kToken, messages::RemoveGrant{})), "It is read-only.");
  EXPECT_EQ(error_of(ask(kToken, messages::ApplyUndo{"1234"})), "It is read-only.");
}

TEST_F(ConsoleRequests, ARecordsGrantIsJudgedAgainAndBoundToWhatWasShown) {
  scratch.write("config/policy.toml", "[servers.s]\ncommand = ['true']\n");
  const std::string notes = scratch.write("home/notes/a.txt", "text");
  const std::string key = scratch.write("home/.ssh/id_decoy", "decoy");
  const auto refusal = [&](const Need& need, const std::string& policy_file) {
    auto launch = must(journal::Launch::open({caller, "s"}));
    const journal::Place place{policy_file, scratch.path("home/notes")};
    must(launch.append({.kind = EventKind::launch}, {.place = &place}));
    must(launch.append({.kind = EventKind::file, .fix = fix::Allow{"s", need}}));
    return must(journal::read_page(caller.folders, {.launch = launch.id()}, 1)).records.at(0).cursor();
  };
  for (const Need& never :
       {Need{GrantKey::read, key}, Need{GrantKey::hosts, "*"}, Need{GrantKey::write, "/"}}) {
    EXPECT_THAT(error_of(ask(kToken, messages::DescribeOffer{refusal(never, caller.policy_file)})),
                HasSubstr("does not offer"));
  }
  const Need need{GrantKey::read, notes};
  EXPECT_THAT(error_of(ask(kToken, messages::DescribeOffer{refusal(need, scratch.path("other.toml"))})),
              HasSubstr("no client here uses"));

  const std::string record = refusal(need, caller.policy_file);
  const Json offer = must(parse_json(must(ask(kToken, messages::DescribeOffer{record}))));
  EXPECT_THAT(error_of(ask(kToken, messages::AcceptOffer{record, "other"})), HasSubstr("has changed"));
  EXPECT_THAT(must(read_file(caller.policy_file)), ::testing::Not(HasSubstr("notes")));
  must(ask(kToken, messages::AcceptOffer{record, string_member(offer, "shown")}));
  EXPECT_THAT(must(read_file(caller.policy_file)), HasSubstr("~/notes/a.txt"));
}

TEST_F(ConsoleRequests, APageBeyondTheLimitIsMalformed) {
  constexpr uint32_t kLargest = messages::ReadJournal::kLargestPage;
  EXPECT_TRUE(ask(kToken, messages::ReadJournal{.limit = kLargest}));
  EXPECT_THAT(error_of(submit({kToken, messages::ReadJournal{.limit = kLargest + 1}})),
              HasSubstr("malformed"));
}

TEST_F(ConsoleRequests, ClosingAStreamMakesRoomForAnother) {
  std::vector<Fd> streams;
  while (streams.size() < 16) streams.push_back(must(ask(kToken, messages::FollowJournal{})));
  EXPECT_THAT(error_of(ask(kToken, messages::FollowJournal{})), HasSubstr("too many pages"));
  streams.pop_back();
  const Timer after_one_turn(*loop, Clock::duration(0), [this] { loop->stop(); });
  loop->run();
  EXPECT_TRUE(ask(kToken, messages::FollowJournal{}));
}

}  // namespace
}  // namespace bulkhead::console

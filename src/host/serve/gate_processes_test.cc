#include "host/serve/gate_processes.h"

#include <string>
#include <utility>
#include <vector>

#include "support/scratch.h"

namespace bulkhead::serve {
namespace {

using messages::StartGate;
using testing::error_of;
using ::testing::HasSubstr;
using testing::must;

// Says whom it runs for, and lasts until its input ends.
Result<int> stand_in_gate(const StartGate& request, const Caller& caller) {
  TRY(write_all(request.output.get(), request.server + " for " + caller.served_user));
  TRY(read_all(request.input.get(), 100));
  return 0;
}

class FrontRequests : public ::testing::Test {
 protected:
  // The front's ends of a gate's pipes.
  struct Ends {
    Fd to_gate;
    Fd from_gate;

    // Empty if no gate was started.
    std::string finish() {
      to_gate.close();
      return must(read_all(from_gate.get(), 100));
    }
  };

  Ends ask(const std::string& server, const std::string& user) const {
    Pipe input = must(make_pipe());
    Pipe output = must(make_pipe());
    must(channels.second.send<messages::FrontRequest>(
        StartGate{server, user, std::move(input.read), std::move(output.write)}));
    return {std::move(input.write), std::move(output.read)};
  }

  Result<> take() { return gates.take_request(channels.first); }

  // After a malformed message a channel carries nothing more.
  void expect_malformed() {
    const auto taken = take();
    ASSERT_FALSE(taken);
    EXPECT_EQ(taken.error().code, EBADMSG);
    EXPECT_EQ(gates.count(), 0U);
    channels = must(ipc::Channel::make_pair());
  }

  serve::Setup served{.settings = {.limits = {.sandboxes = 1}}, .servers = {"files", "git"}};
  std::unique_ptr<EventLoop> loop = must(EventLoop::create());
  std::pair<ipc::Channel, ipc::Channel> channels = must(ipc::Channel::make_pair());
  GateProcesses gates{
      *loop, served, {.environment = Environment(nullptr)}, "http://localhost", stand_in_gate};
};

TEST_F(FrontRequests, OnlyAServedNameGetsAGate) {
  Ends allowed = ask("git", "ann");
  must(take());
  EXPECT_EQ(allowed.finish(), "git for ann");
  gates.wait_for_all();
  EXPECT_EQ(gates.count(), 0U);

  for (const char* name : {"mail", "", "*", "git "}) {
    Ends refused = ask(name, "ann");
    EXPECT_THAT(error_of(take()), HasSubstr("not served"));
    EXPECT_EQ(refused.finish(), "");
  }
}

TEST_F(FrontRequests, AMalformedOneIsFatal) {
  for (const std::string& user : Strings{"", "\xff", std::string(StartGate::kLargestEncoding, 'a')}) {
    const Ends ends = ask("git", user);
    expect_malformed();
  }
  must(channels.second.send<messages::FrontRequest>(StartGate{"git", "ann", must(make_pipe()).read, Fd()}));
  expect_malformed();
  must(channels.second.send<messages::FrontRequest>(messages::StartAccountHelper{}));
  expect_malformed();
  must(channels.second.send<std::string>("git"));
  expect_malformed();

  const Ends control = ask("git", "ann");
  must(take());
  EXPECT_EQ(gates.count(), 1U);
}

TEST_F(FrontRequests, GatesBeyondTheLimitDoNotStartAndTheFrontGoesOn) {
  constexpr size_t kMost = 10;  // For a limit of one sandbox.
  std::vector<Ends> all;
  for (size_t asked = 0; asked <= kMost; ++asked) {
    all.push_back(ask("files", "ann"));
    must(take());
  }
  EXPECT_EQ(gates.count(), kMost);
  EXPECT_EQ(all[kMost].finish(), "");
  EXPECT_EQ(all[kMost - 1].finish(), "files for ann");
}

TEST_F(FrontRequests, AFrontThatHasGoneIsToldApart) {
  channels.second.close();
  const auto taken = take();
  ASSERT_FALSE(taken);
  EXPECT_EQ(taken.error().code, EPIPE);
}

}  // namespace
}  // namespace bulkhead::serve

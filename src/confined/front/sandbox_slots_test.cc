#include "confined/front/sandbox_slots.h"

#include <chrono>
#include <list>
#include <memory>
#include <string>
#include <utility>

#include "support/scratch.h"

namespace bulkhead::serve {
namespace {

using namespace std::chrono_literals;

struct TestHolder final : SandboxSlots::Holder {
  enum class State { waiting, running, refused, evicted };

  TestHolder(SandboxSlots& slots, std::string name, SandboxUse held_for)
      : slots(slots), name(std::move(name)), held_for(held_for) {}

  const std::string& user() const override { return name; }
  const std::string& server() const override { return name; }
  SandboxUse use() const override { return held_for; }
  Clock::time_point last_used() const override { return Clock::now() - 1s; }
  void on_granted() override { state = State::running; }
  void on_refused(const Refusal& /*why*/) override { state = State::refused; }
  void on_evicted() override {
    state = State::evicted;
    slots.leave(*this);
  }

  SandboxSlots& slots;
  std::string name;
  SandboxUse held_for;
  State state = State::waiting;
};
using State = TestHolder::State;

class Slots : public ::testing::Test {
 protected:
  TestHolder& ask(const std::string& user, SandboxUse use = SandboxUse::busy) {
    TestHolder& holder = holders_.emplace_back(slots_, user, use);
    slots_.ask(holder);
    return holder;
  }

  void run_while_waiting(const TestHolder& holder) {
    while (holder.state == State::waiting) {
      const Timer stop(*loop_, 5ms, [this] { loop_->stop(); });
      loop_->run();
    }
  }

  std::unique_ptr<EventLoop> loop_ = testing::must(EventLoop::create());
  policy::ServeLimits limits_;
  SandboxSlots slots_{*loop_, limits_};
  std::list<TestHolder> holders_;
};

TEST_F(Slots, TheUserWithFewerGoesFirst) {
  limits_.sandboxes = 2;
  ask("ann");
  TestHolder& ending = ask("ann");
  const TestHolder& third = ask("ann");
  const TestHolder& other = ask("bob");
  slots_.leave(ending);
  run_while_waiting(other);
  EXPECT_EQ(other.state, State::running);
  EXPECT_EQ(third.state, State::waiting);
}

// Ann may replace her own idle sandbox at once, and Bob, who has as many, only after two seconds.
TEST_F(Slots, AWaitEndsThoughLaterRequestsGetSandboxes) {
  limits_.sandboxes = 2;
  limits_.request_seconds = 1;
  ask("ann", SandboxUse::idle);
  ask("bob");
  const TestHolder& other = ask("bob");
  while (other.state == State::waiting) run_while_waiting(ask("ann", SandboxUse::idle));
  EXPECT_EQ(other.state, State::refused);
}

TEST_F(Slots, OneUsersQueueDoesNotKeepAnothersSubscriptionsFromStarting) {
  limits_.sandboxes = 2;
  limits_.sandboxes_per_user = 1;
  const TestHolder listening(slots_, "bob", SandboxUse::listening);
  ask("ann");
  ASSERT_EQ(ask("ann").state, State::waiting);
  EXPECT_TRUE(slots_.is_free_for(listening));
  const TestHolder& earlier = ask("carol");
  EXPECT_FALSE(slots_.is_free_for(listening));
  run_while_waiting(earlier);
  EXPECT_EQ(earlier.state, State::running);
}

}  // namespace
}  // namespace bulkhead::serve

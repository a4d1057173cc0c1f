#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <random>

#include "support/recorded_project.h"

namespace bulkhead::undo {
namespace {

using testing::obstacles_in;
using testing::RecordedProject;
using Kind = changes::State::Kind;

// Operations on few names, so that they meet. Many fail, as a server's would.
class RandomServer {
 public:
  RandomServer(RecordedProject& project, unsigned seed) : project_(project), random_(seed) {}

  void work(int operations) {
    for (int count = 0; count < operations; ++count) operate();
  }

  // A file's other names are looked for only when a set is sealed.
  bool alters_linked_files = true;

 private:
  size_t below(size_t count) { return random_() % count; }

  // As the broker's paths do, it leads through no symlink.
  std::string name() {
    std::string path(1, "abcd"[below(4)]);
    while (project_.state(path).is(Kind::folder) && below(3) != 0)
      path += fmt::format("/{}", "abc"[below(3)]);
    return path;
  }

  std::string content() {
    const size_t size = std::array<size_t, 8>{0, 4, 4, 4, 9, 9, 5000, 140'000}[below(8)];
    return std::string(size, static_cast<char>('a' + below(26)));
  }

  void operate() {
    const std::string one = name();
    const std::string other = name();
    const changes::State state = project_.state(one);
    const size_t choice = below(20);
    if (state.is(Kind::file) && state.links > 1 && !alters_linked_files && (choice < 5 || choice > 17))
      return;
    if (choice < 5) {
      if (!state.is(Kind::fifo)) project_.write(one, content(), choice == 0 ? O_APPEND : O_TRUNC);
    } else if (choice < 8) {
      project_.mkdir(one);
    } else if (choice < 10) {
      project_.remove(one);
    } else if (choice < 13) {
      project_.move(one, other);
    } else if (choice == 13) {
      project_.exchange(one, other);
    } else if (choice == 14) {
      if (state.is(Kind::file)) project_.link(one, other);
    } else if (choice == 15) {
      below(3) == 0 ? project_.mkfifo(one) : project_.symlink(other, one);
    } else if (choice == 16) {
      project_.remove_all(one);
    } else if (choice == 17) {
      if (state.is(Kind::file)) project_.open(one, O_RDWR);
    } else if (state.is(Kind::file) || state.is(Kind::folder)) {
      const auto modes = state.is(Kind::file) ? std::array<mode_t, 3>{0200, 0444, 0755}
                                              : std::array<mode_t, 3>{0700, 0555, 0755};
      project_.chmod(one, modes[below(3)]);
    }
  }

  RecordedProject& project_;
  std::mt19937 random_;
};

// Fills the project as the user's own, with no record left of that.
void fill_randomly(RecordedProject& project, RandomServer& server) {
  project.call([&] { server.work(40); });
  project.stop();
  testing::must(remove_tree(project.folders.state));
}

constexpr unsigned kRandomRounds = 40;

TEST(RandomChanges, UndoingEachCallInTurnGivesBackEachTree) {
  for (unsigned seed = 0; seed < kRandomRounds; ++seed) {
    SCOPED_TRACE(seed);
    RecordedProject project;
    RandomServer server(project, seed);
    fill_randomly(project, server);

    std::vector<std::pair<std::string, RecordedProject::Tree>> before;
    for (int call = 0; call < 4; ++call) {
      const auto tree = project.tree();
      const std::string id = project.call([&] { server.work(10); });
      if (id.empty()) ASSERT_EQ(project.tree(), tree);
      if (!id.empty()) before.emplace_back(id, tree);
    }
    for (; !before.empty(); before.pop_back()) {
      ASSERT_EQ(obstacles_in(project.undo({.id = before.back().first}).left), "");
      ASSERT_EQ(project.tree(), before.back().second);
    }
  }
}

TEST(RandomChanges, UndoingAllAtOnceCanItselfBeUndone) {
  for (unsigned seed = 1000; seed < 1000 + kRandomRounds; ++seed) {
    SCOPED_TRACE(seed);
    RecordedProject project;
    RandomServer server(project, seed);
    fill_randomly(project, server);
    const auto first = project.tree();
    for (int call = 0; call < 4; ++call) project.call([&] { server.work(12); });
    const auto last = project.tree();

    const Outcome undone = project.undo({.since = 1});
    ASSERT_EQ(obstacles_in(undone.left), "");
    ASSERT_EQ(project.tree(), first);
    if (undone.id.empty()) continue;
    ASSERT_EQ(obstacles_in(project.undo({.id = undone.id}).left), "");
    ASSERT_EQ(project.tree(), last);
  }
}

TEST(RandomChanges, WhatAKilledRecorderWroteIsEnoughToUndo) {
  for (unsigned seed = 2000; seed < 2000 + kRandomRounds; ++seed) {
    SCOPED_TRACE(seed);
    RecordedProject project;
    RandomServer server(project, seed);
    fill_randomly(project, server);
    const auto first = project.tree();
    server.alters_linked_files = false;
    project.start();
    server.work(25);
    project.stop();
    ASSERT_EQ(obstacles_in(project.undo({}, Conflicts::overwrite).left), "");
    ASSERT_EQ(project.tree(), first);
  }
}

// Runs `work` in a child, and kills that before its `count`th system call that may change a file. False if it
// ended first.
bool kill_before_call(int count, const std::function<void()>& work) {
  const pid_t child = ::fork();
  if (child == 0) {
    if (::ptrace(PTRACE_TRACEME, 0, nullptr, nullptr) == 0 && ::raise(SIGSTOP) == 0) work();
    ::_exit(0);
  }
  constexpr std::array<uint64_t, 9> kChanging = {SYS_pwrite64, SYS_renameat2,       SYS_unlinkat,
                                                 SYS_linkat,   SYS_mkdirat,         SYS_symlinkat,
                                                 SYS_fchmod,   SYS_copy_file_range, SYS_openat};
  int status = 0;
  ::waitpid(child, &status, 0);
  ::ptrace(PTRACE_SETOPTIONS, child, nullptr, PTRACE_O_TRACESYSGOOD | PTRACE_O_EXITKILL);
  while (WIFSTOPPED(status) && count > 0) {
    ::ptrace(PTRACE_SYSCALL, child, nullptr, nullptr);
    ::waitpid(child, &status, 0);
    __ptrace_syscall_info call{};
    ::ptrace(PTRACE_GET_SYSCALL_INFO, child, sizeof call, &call);
    if (call.op == PTRACE_SYSCALL_INFO_ENTRY && std::ranges::count(kChanging, call.entry.nr) > 0) --count;
  }
  if (!WIFSTOPPED(status)) return false;
  ::kill(child, SIGKILL);
  ::waitpid(child, &status, 0);
  return true;
}

TEST(RandomChanges, AnUndoThatIsKilledAtAnyStepIsFinishedByRunningItAgain) {
  int kills = 0;
  for (unsigned seed = 3000; seed < 3003; ++seed) {
    for (int count = 1;; ++count, ++kills) {
      SCOPED_TRACE(fmt::format("seed {}, call {}", seed, count));
      RecordedProject project;
      RandomServer server(project, seed);
      fill_randomly(project, server);
      const auto first = project.tree();
      const std::string id = project.call([&] { server.work(30); });
      const Plan plan = project.plan({.id = id});
      if (!kill_before_call(count, [&] {
            std::ignore = apply_undo(project.folders, project.policy, plan, Conflicts::leave);
          }))
        break;
      ASSERT_EQ(obstacles_in(project.undo({.id = id}).left), "");
      ASSERT_EQ(project.tree(), first);
    }
  }
  EXPECT_GT(kills, 50);
}

}  // namespace
}  // namespace bulkhead::undo

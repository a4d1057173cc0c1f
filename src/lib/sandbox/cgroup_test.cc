#include "lib/sandbox/cgroup.h"

#include <unistd.h>

#include "lib/base/process.h"
#include "lib/sandbox/leftovers.h"
#include "support/scratch.h"

// Plain folders stand in for cgroupfs, which few test machines delegate.
namespace bulkhead::sandbox {
namespace {

TEST(Cgroup, FindsTheNearestFolderWithBothControllers) {
  const testing::Scratch scratch;
  for (const auto& [folder, controllers] :
       {std::pair{"user", "cpu memory pids\n"}, {"user/app", "pids\n"}, {"user/app/own.scope", "\n"}}) {
    scratch.write(join_path(folder, "cgroup.subtree_control"), controllers);
    scratch.write(join_path(folder, "cgroup.procs"), "");
  }
  const std::string_view membership = "1:cpu:/other\n0::/user/app/own.scope\n";
  EXPECT_EQ(find_delegated_cgroup(scratch.path(), membership), scratch.path("user"));
  EXPECT_EQ(find_delegated_cgroup(scratch.path(), "1:cpu:/user\n"), std::nullopt);
  ::chmod(scratch.path("user/cgroup.procs").c_str(), 0444);
  EXPECT_EQ(find_delegated_cgroup(scratch.path(), membership), std::nullopt);
}

TEST(Cgroup, WritesLimitsAndFailsWhereOneDoesNotTake) {
  const testing::Scratch scratch;
  for (const char* name : {"memory.max", "memory.swap.max", "pids.max"}) scratch.write(name, "");
  testing::must(write_cgroup_limits(scratch.path(), {.memory = 4096, .processes = 7}));
  EXPECT_EQ(read_file(scratch.path("memory.max")), "4096");
  EXPECT_EQ(read_file(scratch.path("memory.swap.max")), "0");
  EXPECT_EQ(read_file(scratch.path("pids.max")), "8");
  scratch.write("pids.max", "max");
  EXPECT_THAT(testing::error_of(write_cgroup_limits(scratch.path(), {.memory = 4096, .processes = 7})),
              ::testing::HasSubstr("did not take"));
}

TEST(Leftovers, AreOnlyThoseOfEndedProcesses) {
  const testing::Scratch scratch;
  const auto leave_one = [&] { return make_folders(scratch.path(temporary_name())) ? 0 : 1; };
  leave_one();
  scratch.write("other", "");
  EXPECT_EQ(find_leftovers(scratch.path()).size(), 0U);
  testing::must(fork_process({}, leave_one)).wait();
  EXPECT_EQ(find_leftovers(scratch.path()).size(), 1U);
}

}  // namespace
}  // namespace bulkhead::sandbox

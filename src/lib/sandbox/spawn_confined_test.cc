#include "lib/sandbox/spawn_confined.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "lib/base/files.h"
#include "support/scratch.h"

namespace bulkhead::sandbox {
namespace {

using ::testing::HasSubstr;

bool holds_in(Role role, const std::function<bool()>& action, const JobSettings& settings = {}) {
  return testing::must(run_confined<bool>(role, action, settings));
}

TEST(SpawnConfined, AFetcherOpensOnlyWhatItWasGiven) {
  const testing::Scratch scratch;
  scratch.write("given/a", "1");
  scratch.write("other/a", "2");
  const JobSettings settings{.prepare = [&] { return Strings{scratch.path("given")}; }};
  const auto reads = [&](const char* name) {
    return [path = scratch.path(name)] { return read_file(path).has_value(); };
  };
  EXPECT_TRUE(reads("other/a")());
  EXPECT_TRUE(holds_in(Role::fetcher, reads("given/a"), settings));
  EXPECT_FALSE(holds_in(Role::fetcher, reads("other/a"), settings));
  EXPECT_FALSE(holds_in(Role::parser, reads("given/a"), settings));

  const auto writes = [&] { return open_file(scratch.path("given/a"), O_WRONLY).has_value(); };
  EXPECT_TRUE(writes());
  EXPECT_FALSE(holds_in(Role::fetcher, writes, settings));
}

TEST(SpawnConfined, OnlyRolesThatDialHaveSockets) {
  const auto has_socket = [] { return static_cast<bool>(Fd(::socket(AF_INET, SOCK_STREAM, 0))); };
  EXPECT_TRUE(holds_in(Role::fetcher, has_socket));
  for (const Role role : {Role::gate, Role::parser}) EXPECT_FALSE(holds_in(role, has_socket));
}

TEST(SpawnConfined, TheChildHasNeitherTheEnvironmentNorOtherDescriptors) {
  const auto has_path = [] { return std::getenv("PATH") != nullptr; };
  ASSERT_TRUE(has_path());
  EXPECT_FALSE(holds_in(Role::parser, has_path));

  const Pipe pipe = testing::must(make_pipe());
  const auto writes = [&] { return ::write(pipe.write.get(), "x", 1) == 1; };
  EXPECT_TRUE(holds_in(Role::parser, writes, {.keep = {pipe.write.get()}}));
  EXPECT_FALSE(holds_in(Role::parser, writes));
}

TEST(SpawnConfined, NothingRunsIfThePreparationFails) {
  const Pipe pipe = testing::must(make_pipe());
  testing::must(set_nonblocking(pipe.read.get()));
  const auto run = [&] { return write_all(pipe.write.get(), "ran") ? 0 : 1; };
  const auto refuse = []() -> Result<Strings> { return fail("no secret"); };
  EXPECT_EQ(testing::error_of(spawn_confined(Role::parser, {.keep = {pipe.write.get()}}, {refuse, run})),
            "no secret");
  char byte = 0;
  EXPECT_EQ(::read(pipe.read.get(), &byte, 1), -1);
  testing::must(spawn_confined(Role::parser, {.keep = {pipe.write.get()}}, {.run = run})).wait();
  EXPECT_EQ(::read(pipe.read.get(), &byte, 1), 1);
}

TEST(SpawnConfined, AJobThatDiesOrSaysTooMuchIsAnError) {
  EXPECT_THAT(testing::error_of(run_confined<bool>(Role::parser, []() -> bool { ::_exit(3); })),
              HasSubstr("before it answered"));
  const auto text = [] { return std::string(100, 'x'); };
  EXPECT_TRUE(run_confined<std::string>(Role::parser, text, {.limits = {.answer = 200}}));
  EXPECT_EQ(run_confined<std::string>(Role::parser, text, {.limits = {.answer = 50}}).error().code, EBADMSG);
}

}  // namespace
}  // namespace bulkhead::sandbox

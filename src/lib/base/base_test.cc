#include <fcntl.h>
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "lib/base/hash.h"
#include "lib/base/outbox.h"
#include "lib/base/process.h"
#include "support/scratch.h"

namespace bulkhead {
namespace {

using testing::must;

TEST(Paths, WithinGoesByWholeComponents) {
  EXPECT_TRUE(is_within("/a/b", "/a/b/"));
  EXPECT_TRUE(is_within("/a/b/c", "/a/b"));
  EXPECT_TRUE(is_within("/a", "/"));
  EXPECT_FALSE(is_within("/a/bc", "/a/b"));
  EXPECT_FALSE(is_within("/a", ""));
}

TEST(Hash, MatchesThePublishedVectors) {
  EXPECT_EQ(to_hex(sha256("abc")), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
  // RFC 4231, cases 2 and 6.
  EXPECT_EQ(to_hex(Hmac("Jefe").sign("what do ya want ", "for nothing?")),
            "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843");
  EXPECT_EQ(
      to_hex(Hmac(std::string(131, '\xaa')).sign("Test Using Larger Than Block-Size Key - Hash Key First")),
      "60e431591ee0b67f0d8a26aacbf5b77f8e0bc6213728c5140546040f0ee37f54");
}

RC_GTEST_PROP(Hash, EncodingsComeBack, (const std::string& bytes)) {
  RC_ASSERT(from_hex(to_hex(bytes)).value() == bytes);
  RC_ASSERT(from_base64(to_base64(bytes)).value() == bytes);
  RC_ASSERT(from_base64(to_base64url(bytes)).value() == bytes);
}

TEST(Text, ShowsWhatWouldBeHidden) {
  EXPECT_EQ(visible("a\x1b[2J\xe2\x80\xae\xff\né"), "a\\u{1b}[2J\\u{202e}\\xff\\né");
  EXPECT_EQ(visible("abcdef", 3), "abc…");
  EXPECT_EQ(shell_quote("it's"), "'it'\\''s'");
  EXPECT_EQ(format_time(951782400123), "2000-02-29T00:00:00.123Z");
}

TEST(Text, GlobsAndNearWords) {
  EXPECT_TRUE(glob_matches("a*b*c", "axxbxbc"));
  EXPECT_TRUE(glob_matches("*", ""));
  EXPECT_FALSE(glob_matches("a?", "a"));
  EXPECT_FALSE(glob_matches("read_*", "xread_file"));
  EXPECT_EQ(nearest_word("wirte", {"read", "write"}), "write");
  EXPECT_EQ(nearest_word("banana", {"read", "write"}), std::nullopt);
}

TEST(Files, ReplacingKeepsModeAndSymlink) {
  const testing::Scratch scratch;
  const std::string target = scratch.write("target", "old", 0640);
  ASSERT_EQ(::symlink("target", scratch.path("link").c_str()), 0);
  must(replace_file(scratch.path("link"), "new"));
  struct stat status{};
  ASSERT_EQ(::stat(target.c_str(), &status), 0);
  EXPECT_EQ(status.st_mode & 0777, 0640U);
  EXPECT_EQ(must(read_file(target)), "new");
  EXPECT_EQ(must(list_folder(scratch.path())), (Strings{"link", "target"}));
}

TEST(Files, RemovingATreeFollowsNoSymlink) {
  const testing::Scratch scratch;
  const std::string kept = scratch.write("outside/kept", "x");
  scratch.write("tree/closed/file", "x");
  ASSERT_EQ(::symlink("../outside", scratch.path("tree/link").c_str()), 0);
  ASSERT_EQ(::chmod(scratch.path("tree/closed").c_str(), 0), 0);
  must(remove_tree(scratch.path("tree")));
  EXPECT_FALSE(path_exists(scratch.path("tree")));
  EXPECT_TRUE(path_exists(kept));
}

TEST(EventLoop, SleepsWhileItAwaitsTheHangUpOfARegularFile) {
  const testing::Scratch scratch;
  const Fd file = must(open_file(scratch.write("input", "x"), O_RDONLY));
  const auto loop = must(EventLoop::create());
  Watch watch(*loop, file.get(), Watch::kRead, [&](uint32_t) { loop->stop(); });
  loop->run();

  const auto sleeps = [] {
    rusage usage{};
    ::getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw;
  };
  watch.want(EPOLLRDHUP);
  const auto before = sleeps();
  const Timer end(*loop, std::chrono::milliseconds(300), [&] { loop->stop(); });
  loop->run();
  EXPECT_GT(sleeps(), before);
}

TEST(Outbox, KeepsOrderAcrossAFullPipe) {
  const auto loop = must(EventLoop::create());
  Pipe pipe = must(make_pipe());
  must(set_nonblocking(pipe.write.get()));
  Outbox outbox(*loop, std::move(pipe.write), [] {});
  const std::string large = to_hex(random_bytes(200000));
  outbox.send(large, "\n");
  outbox.send("last");
  outbox.close_when_drained();
  EXPECT_GT(outbox.backlog(), 0U);

  std::string received;
  const Watch reader(*loop, pipe.read.get(), Watch::kRead, [&](uint32_t) {
    std::array<char, 5000> buffer{};
    const ssize_t count = ::read(pipe.read.get(), buffer.data(), buffer.size());
    count > 0 ? void(received.append(buffer.data(), count)) : loop->stop();
  });
  loop->run();
  EXPECT_EQ(received, large + "\nlast");
}

}  // namespace
}  // namespace bulkhead

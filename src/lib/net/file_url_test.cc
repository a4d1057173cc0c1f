#include "lib/net/file_url.h"

#include <gtest/gtest.h>

namespace bulkhead::net {
namespace {

using Path = std::optional<std::string>;
const Path kNone;

struct Case {
  const char* url;
  Path loose;
  Path strict;
  Path root;
};

TEST(FileUrl, EachReadingKeepsItsEdges) {
  const std::vector<Case> cases = {
      {"file:///a/b", "/a/b", "/a/b", "/a/b"},
      {"file://localhost/a", "/a", "/a", "/a"},
      {"file:///a%20b/%2Eenv%2f", "/a b/.env/", "/a b/.env/", "/a b/.env/"},
      {"file:///a%zz%4%", "/a%zz%4%", "/a%zz%4%", "/a%zz%4%"},
      {"file:///%252e", "/%2e", "/%2e", "/%2e"},
      {"file:////a", "//a", "//a", "//a"},
      {"FiLe:///a", "/a", "/a", kNone},
      {"file:/a", "/a", kNone, kNone},
      {"file://elsewhere/a", "/a", kNone, kNone},
      {"file://LOCALHOST/a", "/a", kNone, kNone},
      {"file://localhost.example/a", "/a", kNone, kNone},
      {"file://host?x/a", "/a", kNone, kNone},
      {"file://localhost", "", kNone, kNone},
      {"file://", "", kNone, kNone},
      {"file:", kNone, kNone, kNone},
      {"file:a/b", kNone, kNone, kNone},
      {"file:///a?b", "/a", kNone, "/a?b"},
      {"file:///a#b", "/a", kNone, "/a#b"},
      {"file:///a%3Fb", "/a?b", "/a?b", "/a?b"},
      {"file:///a\tb", "/a\tb", kNone, "/a\tb"},
      {"file:///a\rb", "/a\rb", kNone, "/a\rb"},
      {"file:///a\nb", "/a\nb", kNone, "/a\nb"},
      {"file:///a/../b", "/a/../b", "/a/../b", kNone},
      {"file:///a%2F%2e%2E", "/a/..", "/a/..", kNone},
      {"file:///a/..b", "/a/..b", "/a/..b", "/a/..b"},
  };
  for (const Case& one : cases) {
    const FileUrl url = parse_file_url(one.url).value();
    EXPECT_EQ(url.loose_path(), one.loose) << one.url;
    EXPECT_EQ(url.strict_path(), one.strict) << one.url;
    EXPECT_EQ(url.root_path(), one.root) << one.url;
  }
}

TEST(FileUrl, OtherTextIsNoFileUrl) {
  for (const char* text : {"", "file", "/file:/a", " file:///a", "files:///a", "https://a/"})
    EXPECT_FALSE(parse_file_url(text)) << text;
}

TEST(FileUrl, KeepsItsPartsAsWritten) {
  const FileUrl url = parse_file_url("file:///a%20b?c").value();
  EXPECT_EQ(url.host, "");
  EXPECT_EQ(url.written_path, "/a%20b?c");
  for (const char* origin : {"file:", "file://", "file://localhost"})
    EXPECT_TRUE(parse_file_url(origin).value().is_local()) << origin;
  EXPECT_FALSE(parse_file_url("file://other").value().is_local());
}

TEST(FileUrl, ReadsWhatItWrites) {
  const std::string url = make_file_url("/a b/c?#%2F");
  EXPECT_EQ(url, "file:///a%20b/c%3F%23%252F");
  EXPECT_EQ(parse_file_url(url).value().strict_path(), "/a b/c?#%2F");
}

}  // namespace
}  // namespace bulkhead::net

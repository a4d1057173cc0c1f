#include "lib/http/cookie_jar.h"

#include "lib/base/text.h"
#include "lib/http/http_date.h"
#include "support/scratch.h"

namespace bulkhead::http {
namespace {

// What is sent to `path` at the time `later`, after https://a.example.com/v1/mcp set these cookies at time
// zero.
std::string cookies_sent(const Strings& lines, const std::string& path = "/v1/mcp", int64_t later = 0) {
  Headers response;
  for (const std::string& line : lines) response.add("Set-Cookie", line);
  CookieJar jar;
  jar.store(testing::must(net::parse_url("https://a.example.com/v1/mcp")), response, 0);
  return jar.header_for(testing::must(net::parse_url("https://a.example.com" + path)), "", later);
}

TEST(CookieJar, SendsACookieOnlyWithinItsDomainPathAndLife) {
  EXPECT_EQ(cookies_sent({"a=1; Path=/", "b = 2", "a=3; path=/; Secure"}), "b=2; a=3");
  EXPECT_EQ(cookies_sent({"a=1; Path=/", "b=2"}, "/v10"), "a=1");
  EXPECT_EQ(cookies_sent({"a=1; Domain=.EXAMPLE.com", "b=2; Domain=ample.com", "nameless", "=x"}), "a=1");
  const Strings timed = {"a=1; Max-Age=10; Expires=Thu, 01-Jan-1970 00:00:01 GMT", "b=2; Expires=never"};
  EXPECT_EQ(cookies_sent(timed, "/v1", 9), "a=1; b=2");
  EXPECT_EQ(cookies_sent(timed, "/v1", 10), "b=2");
}

TEST(CookieJar, IsBounded) {
  Strings lines = {"long=" + std::string(5000, 'a')};
  EXPECT_EQ(cookies_sent(lines), "");
  for (int number = 0; number < 60; ++number) lines.push_back(fmt::format("c{}=", number));
  EXPECT_TRUE(cookies_sent(lines).starts_with("c10=; "));
}

TEST(HttpDate, ReadsAllThreeForms) {
  for (const char* text :
       {"Sun, 06 Nov 1994 08:49:37 GMT", "Sunday, 06-Nov-94 08:49:37 GMT", "Sun Nov  6 08:49:37 1994"})
    EXPECT_EQ(parse_date(text), 784111777) << text;
  for (const char* text : {"", "31 Feb 2020 00:00:00", "1 Jan 2020 24:00:00", "1 Jan 2020"})
    EXPECT_EQ(parse_date(text), std::nullopt) << text;
  EXPECT_EQ(retry_after({{{"Retry-After", "-1"}}}), std::nullopt);
  EXPECT_EQ(retry_after({{{"Retry-After", "99999999999999999999"}}}), std::chrono::days(365));
}

}  // namespace
}  // namespace bulkhead::http

#include <rapidcheck.h>

#include "lib/net/address.h"
#include "lib/net/host_grant.h"
#include "lib/net/network_settings.h"
#include "lib/net/url.h"
#include "support/scratch.h"

namespace bulkhead::net {
namespace {

using testing::error_of;
using ::testing::HasSubstr;
using testing::must;
using ::testing::Not;

TEST(Address, Classes) {
  const std::map<std::string_view, Strings> expected = {
      {"public",
       {"203.0.113.7", "9.255.255.255", "11.0.0.0", "172.15.255.255", "172.32.0.0", "100.63.255.255",
        "100.128.0.0", "169.253.255.255", "169.255.0.0", "223.255.255.255", "2001:db8::1",
        "64:ff9b::203.0.113.7", "2002:cb00:7107::"}},
      {"loopback",
       {"127.0.0.1", "127.255.255.254", "::1", "::ffff:127.0.0.1", "64:ff9b::127.0.0.1", "2002:7f00:1::"}},
      {"private",
       {"10.0.0.0", "172.16.0.0", "172.31.255.255", "192.168.1.1", "100.64.0.1", "198.19.0.1", "fc00::1",
        "fdff::1", "fec0::1", "::ffff:10.1.2.3", "64:ff9b::10.1.2.3"}},
      {"link-local",
       {"169.254.0.0", "169.254.169.254", "fe80::1", "febf::1", "::ffff:169.254.169.254",
        "2002:a9fe:a9fe::", "fd00:ec2::254", "100.100.100.200", "168.63.129.16"}},
      {"reserved",
       {"0.0.0.0", "0.1.2.3", "224.0.0.1", "255.255.255.255", "::", "::127.0.0.1", "ff02::1", "2001::1",
        "64:ff9b:1::1"}}};
  for (const auto& [name, texts] : expected) {
    for (const auto& text : texts) {
      const Address address = parse_address(text).value();
      EXPECT_EQ(class_name(classify(address)), name) << text;
      EXPECT_EQ(within_reach(address, Reach::public_only), name == "public") << text;
      EXPECT_EQ(within_reach(address, Reach::private_too), name != "link-local" && name != "reserved")
          << text;
    }
  }
}

TEST(Address, TextRoundTrips) {
  EXPECT_TRUE(rc::check([](const std::array<uint8_t, 16>& bytes, uint32_t value) {
    RC_ASSERT(parse_address(Address{bytes}.text()) == Address{bytes});
    RC_ASSERT(parse_address(Address::v4(value).text()) == Address::v4(value));
  }));
}

TEST(HostGrant, HasOneSpelling) {
  const std::map<std::string, std::string> spellings = {{"API.Example.com.", "api.example.com"},
                                                        {"*.Example.com:8443", "*.example.com:8443"},
                                                        {"*", "*"},
                                                        {"*:22", "*:22"},
                                                        {"::1", "[::1]"},
                                                        {"[0::1]:5432", "[::1]:5432"},
                                                        {"[::ffff:127.0.0.1]:1", "127.0.0.1:1"},
                                                        {"my_db:65535", "my_db:65535"}};
  for (const auto& [written, normal] : spellings) EXPECT_EQ(must(parse_host_grant(written)).text(), normal);
}

TEST(HostGrant, RefusesWhatItCannotHonour) {
  for (const char* text :
       {"",           ":80",       "a:",      "a:0",  "a:65536",    "a:+1",       "a:80-90", "a..b",
        "a b",        "*a.com",    "a.*.com", "*.",   "*.10.0.0.1", "10.0.0.0/8", "127.1",   "0x7f.0.0.1",
        "2130706433", "010.0.0.1", "0.0.0.0", "[::1", "[a.com]",    "fe80::1%lo"})
    EXPECT_FALSE(parse_host_grant(text)) << text;
  EXPECT_THAT(error_of(parse_host_grant("https://a.com/x")), HasSubstr("leave out the scheme"));
  EXPECT_THAT(error_of(parse_host_grant("169.254.169.254")), HasSubstr("link-local"));
  EXPECT_THAT(error_of(parse_host_grant("bücher.example")), HasSubstr("xn--"));
  EXPECT_THAT(error_of(parse_host_grant("postgres://me:hunter2@db/x")), Not(HasSubstr("hunter2")));
}

TEST(HostGrant, Matches) {
  const auto matches = [](const char* grant, const char* host, uint16_t port) {
    return must(parse_host_grant(grant)).matches(host, port);
  };
  EXPECT_TRUE(matches("a.com", "a.com", 80) && matches("a.com", "a.com", 443) &&
              matches("a.com:22", "a.com", 22));
  EXPECT_FALSE(matches("a.com", "a.com", 22) || matches("a.com:22", "a.com", 443) ||
               matches("a.com", "x.a.com", 80));
  EXPECT_TRUE(matches("*.a.com", "x.a.com", 443) && matches("*.a.com", "y.x.a.com", 443));
  EXPECT_FALSE(matches("*.a.com", "a.com", 443) || matches("*.a.com", "xa.com", 443) ||
               matches("*.a.com", "x.a.com.b.com", 443));
  EXPECT_TRUE(matches("*", "a.com", 443) && matches("*", "203.0.113.7", 443));
  for (const char* local : {"localhost", "x.localhost", "127.0.0.1", "10.0.0.1", "::1"})
    EXPECT_FALSE(matches("*", local, 443)) << local;
}

TEST(HostGrant, CoversOnlyWhatItMatches) {
  const HostGrants all = must(parse_host_grants({"*", "*:22", "*.a.com", "*.x.a.com", "a.com", "x.a.com",
                                                 "x.a.com:443", "x.a.com:22", "localhost", "*.localhost"}));
  for (const auto& wide : all) {
    for (const auto& narrow : all) {
      bool subset = true;
      for (const char* host :
           {"a.com", "x.a.com", "y.a.com", "y.x.a.com", "b.com", "localhost", "x.localhost"}) {
        for (const uint16_t port : narrow.ports())
          subset = subset && (!narrow.matches(host, port) || wide.matches(host, port));
      }
      EXPECT_EQ(wide.covers(narrow), subset) << wide.text() << " over " << narrow.text();
    }
  }
}

TEST(Url, ParsesAndResolves) {
  const Url url = must(parse_url("HTTPS://me:p%40ss@Example.com:443/a/b%20c?x=1#f"));
  EXPECT_EQ(url.text(), "https://example.com/a/b%20c?x=1");
  EXPECT_EQ(url.userinfo, "me:p@ss");
  EXPECT_EQ(must(parse_url("http://[::1]:8080")).text(), "http://[::1]:8080/");
  EXPECT_EQ(must(resolve_url(url, "../d?y=2")).text(), "https://example.com/d?y=2");
  EXPECT_EQ(must(resolve_url(url, "//other.example/")).origin(), "https://other.example");
  for (const char* text : {"file:///etc", "https://", "https://a:0/", "https://a:99999/", "https://a\\@b/",
                           "http://0x7f.1/", "/x", "http://a/ b", "https://a:443.b/", "https://[::1]b/"})
    EXPECT_FALSE(parse_url(text)) << text;
  EXPECT_FALSE(resolve_url(url, "//a:443.b/"));
}

TEST(Url, ParametersRoundTrip) {
  EXPECT_TRUE(rc::check([](const Parameters& parameters) {
    RC_ASSERT(decode_parameters(encode_parameters(parameters)) == parameters);
  }));
  EXPECT_EQ(percent_decode("%4a%4A%zz%4"), "JJ%zz%4");
}

Result<Settings> settings_from(Strings variables) {
  std::vector<char*> pointers;
  for (auto& variable : variables) pointers.push_back(variable.data());
  pointers.push_back(nullptr);
  return read_settings(Environment(pointers.data()));
}

TEST(Settings, ChoosesTheProxy) {
  const ProxySettings proxy =
      must(settings_from({"HTTPS_PROXY=proxy.example:3128",
                          "no_proxy=.in.example, db.example:5432,10.0.0.0/8,fd00::/8"}))
          .proxy;
  EXPECT_EQ(proxy.proxy_for("a.example", 443)->authority(), "proxy.example:3128");
  for (const char* host : {"in.example", "x.in.example", "10.9.9.9", "fd12::1", "localhost", "127.0.0.1"})
    EXPECT_EQ(proxy.proxy_for(host, 443), nullptr) << host;
  for (const char* host : {"xin.example", "db.example", "11.0.0.1"})
    EXPECT_NE(proxy.proxy_for(host, 443), nullptr) << host;
  EXPECT_EQ(proxy.proxy_for("db.example", 5432), nullptr);
  EXPECT_EQ(proxy.proxy_for("a.example", 80), nullptr);
}

TEST(Settings, RefusesAProxyThatItCannotUse) {
  const std::string error = error_of(settings_from({"ALL_PROXY=socks5://me:hunter2@proxy.example"}));
  EXPECT_THAT(error, HasSubstr("ALL_PROXY"));
  EXPECT_THAT(error, Not(HasSubstr("hunter2")));
}

}  // namespace
}  // namespace bulkhead::net

#include "model/credentials/redaction.h"

#include <gtest/gtest.h>

#include <array>

namespace bulkhead::credentials {
namespace {

std::string recorded(std::string_view text, size_t limit = 1000) {
  return redact(text, credential_stretches(text), limit);
}

TEST(Redaction, TakesCredentialsOutOfRunningText) {
  EXPECT_EQ(recorded("curl -H 'Authorization: Basic dTpw' https://u:p%40@h/?api_key=abc&page=2"),
            "curl -H 'Authorization: Basic [redacted]' https://u:[redacted]@h/?api_key=[redacted]&page=2");
  EXPECT_EQ(recorded(R"({"clientSecret": "two words", "user": "app"})"),
            R"({"clientSecret": "[redacted]", "user": "app"})");
  EXPECT_EQ(recorded("login --token abc --verbose"), "login --token [redacted] --verbose");
  EXPECT_EQ(recorded("a\n-----BEGIN EC PRIVATE KEY-----\nabc/def\n-----END EC"), "a\n[redacted]-----END EC");
  EXPECT_EQ(recorded("is qW3rT/yU7iO0pA/sD4fG/hJ8kL2zX5cV/bN9mQ1w"), "is [redacted]");
}

TEST(Redaction, TakesTheWholeValueHoweverItIsWritten) {
  for (const auto& [before, value, after] : std::initializer_list<std::array<std::string, 3>>{
           {R"(curl -d "{\"password\":\")", "open sesame", R"(\",\"user\":\"app\"}")"},
           {R"({"password": ")", R"(open\"sesame)", R"(", "user": "app"})"},
           {"connect(password => '", "sesame", "')"},
           {"password := \"", "sesame", "\""},
           {"os.environ[\"DB_PASSWORD\"] = '", "sesame", "'"},
           {"curl -H 'Authorization: ", "ApiKey sesame", "' https://h"},
           {"Cookie: ", "theme=dark; sid=sesame", "\r\nHost: h"},
           {"curl -u app:", "sesame", " https://h"},
           {"curl --user 'app:", "open sesame", "' https://h"}})
    EXPECT_EQ(recorded(before + value + after), before + std::string(kRedacted) + after);
}

TEST(Redaction, KeepsOrdinaryText) {
  for (const std::string_view text :
       {"/home/someone/projects/shop/src/components/OrderList.tsx", "the key to the token bucket",
        "https://h:8080/a@b", "class AbstractSingletonProxyFactoryBean",
        "SELECT * FROM users WHERE author = 'x'", "--token-file /run/t", "git push -u origin main",
        "password=", "sort -u"})
    EXPECT_EQ(recorded(text), text);
}

TEST(Redaction, ACutLeavesNoPartOfACredentialOrOfACharacter) {
  EXPECT_EQ(recorded("see a1b2c3d4e5f6a1b2c3d4e5f6 there", 10), "see [redacted]…");
  EXPECT_EQ(recorded("aéb", 2), "a…");
}

}  // namespace
}  // namespace bulkhead::credentials

#include "confined/telemetry/collector_client.h"

#include <gtest/gtest.h>

#include "confined/telemetry/protobuf.h"

namespace bulkhead::telemetry {
namespace {

using journal::Handover;

journal::Delivery answered(int status, std::vector<http::Header> headers = {}, std::string body = "") {
  return judge_response({.status = status, .headers = {std::move(headers)}}, std::move(body), 10, {});
}

TEST(CollectorHeaders, BothFormsGiveTheSame) {
  const std::vector<http::Header> expected{{"Authorization", "Basic dTpw=="}, {"x-tenant", "a:b"}};
  EXPECT_EQ(parse_headers("Authorization=Basic%20dTpw==, x-tenant=a:b,\n")->fields, expected);
  EXPECT_EQ(parse_headers("Authorization: Basic dTpw==\r\nContent-Length: 1\r\nx-tenant:a:b")->fields,
            expected);
}

TEST(CollectorHeaders, WhatIsNoHeaderIsRefusedUnquoted) {
  for (const std::string_view text :
       {"hunter2", "hunter2==", "a=hunter2%0D%0AHost: b", "two words: hunter2"}) {
    const auto headers = parse_headers(text);
    ASSERT_FALSE(headers) << text;
    EXPECT_FALSE(headers.error().message.contains("hunter2"));
  }
}

TEST(CollectorAnswers, RetryAfterIsBounded) {
  EXPECT_EQ(answered(503, {{"Retry-After", "7"}}).wait_seconds, 7);
  EXPECT_EQ(answered(503, {{"Retry-After", "-7"}}).wait_seconds, 0);
  EXPECT_EQ(answered(429, {{"Retry-After", "Thu, 01 Jan 2099 00:00:00 GMT"}}).wait_seconds, 300);
}

TEST(CollectorAnswers, NeitherARedirectNorAPortalsPageIsADelivery) {
  EXPECT_EQ(answered(307, {{"Location", "/elsewhere"}}).handover, Handover::not_admitted);
  EXPECT_EQ(answered(200, {{"Content-Type", "text/html; charset=utf-8"}}).handover, Handover::try_later);
  EXPECT_EQ(answered(204).handover, Handover::done);
  EXPECT_EQ(answered(204).undelivered, 0U);
}

TEST(CollectorAnswers, EveryCutOfAnAnswerGivesABoundedDelivery) {
  const std::string body =
      Proto().message(1, Proto().varint(1, 3).bytes(2, std::string(5000, '\xff'))).encoded();
  const std::vector<http::Header> protobuf{{"Content-Type", "application/x-protobuf"}};
  EXPECT_EQ(answered(200, protobuf, body).undelivered, 3U);
  for (const size_t size : {size_t{0}, size_t{1}, size_t{2}, size_t{6}, body.size() - 1, body.size()}) {
    for (const int status : {200, 400})
      EXPECT_TRUE(answered(status, protobuf, body.substr(0, size)).within_bounds());
  }
}

}  // namespace
}  // namespace bulkhead::telemetry

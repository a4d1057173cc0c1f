#include <rapidcheck.h>

#include <set>

#include "confined/front/handles.h"
#include "confined/front/modern_request.h"
#include "confined/front/rate.h"
#include "confined/front/session_record.h"
#include "confined/front/trace.h"
#include "confined/front/used_ids.h"
#include "support/scratch.h"

namespace bulkhead::serve {
namespace {

using namespace std::chrono_literals;
using testing::must;

// Written with ' for ".
mcp::Message test_request(std::string_view method, std::string_view params) {
  return must(mcp::Message::parse(mcp::make_request("1", method, replace_all(params, "'", "\""))));
}

TEST(UsedIds, AgreesWithASet) {
  rc::detail::TestParams parameters;
  parameters.seed = 1;
  const auto property = [] {
    UserRecords records;
    std::set<std::string> model;
    for (const int number : *rc::gen::container<std::vector<int>>(rc::gen::inRange(-20, 20))) {
      const std::string id =
          *rc::gen::arbitrary<bool>() ? std::to_string(number) : fmt::format("\"{}\"", number);
      const auto outcome = UsedIds(records, "s").add(must(json::Document::parse(id)).root(), INT64_MAX);
      RC_ASSERT((outcome == UsedIds::Outcome::added) == model.insert(id).second);
    }
  };
  EXPECT_TRUE(rc::detail::checkTestable(property, rc::detail::TestMetadata(), parameters)
                  .is<rc::detail::SuccessResult>());
}

TEST(RateLimiter, RefillsEvenlyForEachKey) {
  RateLimiter limiter(2);
  const auto start = Clock::now();
  limiter.spend("a", start);
  EXPECT_EQ(limiter.seconds_to_wait("a", start), 0);
  limiter.spend("a", start);
  EXPECT_EQ(limiter.seconds_to_wait("a", start), 30);
  EXPECT_EQ(limiter.seconds_to_wait("b", start), 0);
  EXPECT_EQ(limiter.seconds_to_wait("a", start + 30s), 0);
}

TEST(Handles, Expire) {
  const policy::ServeLimits limits{.state_seconds = 10, .task_seconds = 20};
  UserRecords records;
  Handles handles(limits, records, "scope");
  const Permit permit{.everything = true};
  const int64_t start = unix_seconds();
  const auto issue = [&](std::string_view result, std::string_view key) {
    const auto answer = must(mcp::Message::parse(mcp::make_result("1", result)));
    json::Splices splices;
    handles.issue(test_request("tools/call", "{}"), {}, "one", answer, start, splices);
    handles.substitute(answer, permit, start, splices);
    return fmt::format("{{'{}':{}}}", key,
                       must(mcp::Message::parse(splices.apply(answer.root()))).result()[key].raw());
  };
  const auto restore = [&](const mcp::Message& request, std::chrono::seconds later) {
    json::Splices splices;
    return handles.restore(request, permit, start + later.count(), splices) ? splices.apply(request.params())
                                                                            : "refused";
  };
  const auto retry = test_request("tools/call", issue(R"({"requestState":"s"})", "requestState"));
  EXPECT_EQ(restore(retry, 10s), "refused");
  EXPECT_EQ(restore(retry, 9s), R"({"requestState":"s"})");
  EXPECT_EQ(restore(test_request("tools/call", "{'requestState':''}"), 0s), "refused");
  const auto poll = test_request("tasks/get", issue(R"({"resultType":"task","taskId":"t"})", "taskId"));
  EXPECT_EQ(restore(poll, 19s), R"({"taskId":"t"})");
  EXPECT_EQ(restore(poll, 20s), "refused");
  EXPECT_TRUE(handles.awaits_client("one", start + 19));
  EXPECT_FALSE(handles.awaits_client("one", start + 20));
}

TEST(Access, ARuleNeedsAllThatItNames) {
  policy::AuthSettings auth{.issuer = "i"};
  auth.access.push_back(
      {.scopes = {"a", "b"}, .groups = {"g", "h"}, .servers = {"s*"}, .tools = Strings{"*"}});
  const Identity identity{.scopes = {"b", "a"}, .groups = {"h"}};
  const Permit permit = permit_for(auth, identity, "s1");
  EXPECT_TRUE(permit.allows(need_of(test_request("tools/call", "{'name':'t'}"))));
  EXPECT_TRUE(permit.allows(need_of(test_request("subscriptions/listen", "{'notifications':{}}"))));
  EXPECT_FALSE(permit.allows(
      need_of(test_request("subscriptions/listen", "{'notifications':{'resourceSubscriptions':['u']}}"))));
  EXPECT_FALSE(permit.allows(need_of(test_request("completion/complete", "{'ref':{'type':'ref/prompt'}}"))));
  EXPECT_FALSE(permit.allows(need_of(test_request("vendor/run", "{}"))));
  EXPECT_FALSE(permit.allows(need_of(test_request("notifications/vendor", "{}"))));
  EXPECT_FALSE(permit_for(auth, identity, "other").server);
  EXPECT_FALSE(permit_for(auth, {.scopes = {"a"}, .groups = {"h"}}, "s1").server);
  EXPECT_FALSE(permit_for(auth, {.scopes = {"a", "b"}}, "s1").server);
}

// Whether a call may come with this Mcp-Param-A, which is left out if empty.
bool mirror_agrees(std::string_view type, std::string_view argument, std::string_view header) {
  const auto listing = test_request(
      "tools/list", fmt::format("{{'tools':[{{'name':'t','inputSchema':{{'type':'object','properties':"
                                "{{'a':{{'type':'{}','x-mcp-header':'A'}}}}}}}}]}}",
                                type));
  MirroredArguments mirrored;
  mirrored.learn(listing.params()["tools"]);
  http::Headers headers;
  if (!header.empty()) headers.add("Mcp-Param-A", header);
  const auto call =
      test_request("tools/call", fmt::format("{{'name':'t','arguments':{{'a':{}}}}}", argument));
  return mirrored.check(call, headers).has_value();
}

TEST(MirroredArguments, NeedBase64BeyondAscii) {
  EXPECT_TRUE(mirror_agrees("string", "'e'", "e"));
  EXPECT_TRUE(mirror_agrees("string", "'é'", "=?base64?w6k=?="));
  EXPECT_FALSE(mirror_agrees("string", "'é'", "é"));
}

TEST(MirroredArguments, MayLackAHeaderOnlyWhenNull) {
  EXPECT_TRUE(mirror_agrees("integer", "7", "7"));
  EXPECT_TRUE(mirror_agrees("integer", "null", ""));
  for (const char* argument : {"7", "9007199254740993", "[7]"})
    EXPECT_FALSE(mirror_agrees("integer", argument, "")) << argument;
}

TEST(Trace, ReplacesABadParentAndEndsALoop) {
  const auto hop = [](std::string_view meta) {
    return next_hop(test_request("ping", fmt::format("{{'_meta':{{{}}}}}", meta)), {}, 2);
  };
  const std::string zeros(32, '0');
  EXPECT_THAT(must(hop(fmt::format("'traceparent':'00-{}-1111111111111111-01'", zeros)))[0].second,
              ::testing::AllOf(::testing::SizeIs(57), ::testing::Not(::testing::HasSubstr(zeros))));
  EXPECT_EQ(must(hop("'bulkhead/hops':1"))[1].second, "2");
  for (const char* count : {"2", "-1", "'1'"})
    EXPECT_FALSE(hop(fmt::format("'bulkhead/hops':{}", count))) << count;
}

}  // namespace
}  // namespace bulkhead::serve

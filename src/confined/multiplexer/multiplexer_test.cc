#include "confined/multiplexer/multiplexer.h"

#include <map>
#include <set>

#include "support/scratch.h"

namespace bulkhead::multiplexer {
namespace {

using namespace std::chrono_literals;
using ::testing::HasSubstr;
using testing::must;
using ::testing::Not;

class MultiplexerTest : public ::testing::Test {
 protected:
  // Params and results are written with ' for ".
  Actions ask(std::string_view method, std::string_view params = "{}") {
    const auto request = must(mcp::Message::parse(
        mcp::make_request(std::to_string(next_id_++), method, replace_all(params, "'", "\""))));
    return multiplexer_.from_client(request, must(renaming_.subject_of(request)).server, caller_);
  }

  Actions answer(const Action& asked, std::string_view result) {
    const std::string json = mcp::make_result(std::to_string(asked.id), replace_all(result, "'", "\""));
    return multiplexer_.from_server(asked.server, must(mcp::Message::parse(json)));
  }

  std::map<std::string, std::string> kept_;
  const ShortenedNames shortened_{
      [this](const Owned& original, const std::string& name) { kept_[name] = original.value; },
      [this](const std::string& name) {
        return kept_.contains(name) ? std::optional(kept_[name]) : std::nullopt;
      }};
  const CombinedNames names_{{"a", "b"}};
  const Renaming renaming_{names_, shortened_};
  const Caller caller_{
      {"a", "b"}, {"a", "b"}, [](const std::string&, mcp::MethodInfo, const std::string&) { return true; }};
  int64_t next_id_ = 1;
  Multiplexer multiplexer_{renaming_, {mcp::Era::legacy, 7s}, [this] { return next_id_++; }};
};

TEST_F(MultiplexerTest, NamesFitAndLeadBackWhateverTheyWere) {
  const std::string long_name(100, 'x');
  const CombinedNames names({"a", "A", "a_", "a__b", "a.b", "a_b", "_a", "1", long_name, long_name + "y"});
  ASSERT_EQ(names.servers().size(), 10);
  std::set<std::string> seen;
  for (const std::string& server : names.servers()) {
    const std::string look_alike = names.find_id(names.name({server, "b.c"}, shortened_))->value;
    for (const std::string& tool : Strings{"c", "_c", "b__c", "b.c", "b_c", look_alike, "é", "", long_name}) {
      const Owned original{server, tool};
      const std::string name = names.name(original, shortened_);
      EXPECT_THAT(name, ::testing::MatchesRegex("[a-zA-Z][a-zA-Z0-9_-]{0,63}"));
      EXPECT_TRUE(seen.insert(name).second) << name;
      EXPECT_EQ(names.find_name(name, shortened_), original);
    }
    EXPECT_TRUE(seen.insert(ascii_lower(names.uri({server, "x:y"}))).second);
  }
}

TEST_F(MultiplexerTest, ALinkCannotLeadToAnotherServer) {
  const Actions sent =
      answer(ask("tools/call", "{'name':'b__t'}").at(0),
             "{'content':[{'uri':'bulkhead://a/x:y'},{'uri':'ui://a/p'},{'uri':'https://x.test/'}]}");
  EXPECT_THAT(
      sent.at(0).json,
      HasSubstr(
          R"([{"uri":"bulkhead://b/bulkhead://a/x:y"},{"uri":"ui://b/a/p"},{"uri":"https://x.test/"}])"));
}

TEST_F(MultiplexerTest, AServerCannotNameAnothersTask) {
  const Actions sent = answer(ask("tools/call", "{'name':'b__t'}").at(0),
                              "{'tasks':[{'taskId':'a__1'}],'notifications':{'taskIds':['a__1']}}");
  EXPECT_THAT(sent.at(0).json,
              HasSubstr(R"([{"taskId":"b__a__1"}],"notifications":{"taskIds":["b__a__1"]})"));
}

TEST_F(MultiplexerTest, JoinsPagesAndGivesACursorForALongList) {
  const Actions asked = ask("resources/list");
  EXPECT_TRUE(answer(asked.at(1), "{'resources':[{'uri':'x:b'}]}").empty());
  Action next = asked.at(0);
  int page = 0;
  for (; next.kind == Action::Kind::request; ++page)
    next =
        answer(next, fmt::format("{{'resources':[{{'uri':'x:{0}'}}],'nextCursor':'after {0}'}}", page)).at(0);
  const auto first = must(mcp::Message::parse(next.json));
  EXPECT_EQ(first.result()["resources"].size(), page + 1);

  const Actions rest =
      ask("resources/list", fmt::format("{{'cursor':{}}}", first.result()["nextCursor"].raw()));
  ASSERT_EQ(rest.size(), 1);
  EXPECT_THAT(rest[0].json, HasSubstr(fmt::format("after {}", page - 1)));
  EXPECT_THAT(answer(rest[0], "{'resources':[{'uri':'x:last'}]}").at(0).json,
              ::testing::EndsWith(R"({"resources":[{"uri":"bulkhead://a/x:last"}]}})"));
  EXPECT_THAT(ask("resources/list", "{'cursor':'made up'}").at(0).json, HasSubstr("-32602"));
}

TEST_F(MultiplexerTest, AServerThatIsAlwaysLateIsListedFromItsLastAnswer) {
  for (const bool is_first : {true, false}) {
    const Actions asked = ask("tools/list");
    answer(asked.at(0), "{'tools':[]}");
    EXPECT_TRUE(multiplexer_.advance(6s).empty());
    EXPECT_THAT(multiplexer_.advance(1s).back().json, HasSubstr(is_first ? "bulkhead_status" : "b__t"));
    EXPECT_EQ(answer(asked.at(1), "{'tools':[{'name':'t'}]}").size(), is_first ? 1 : 0) << "list_changed";
  }
}

TEST_F(MultiplexerTest, AServerThatHangsIsWaitedForOnce) {
  answer(ask("tools/list").at(0), "{'tools':[]}");
  multiplexer_.advance(7s);
  EXPECT_THAT(answer(ask("prompts/list").at(0), "{'prompts':[]}").back().json,
              HasSubstr("bulkhead/unavailable"));
}

TEST_F(MultiplexerTest, AServersErrorIsNotInAToolsDescription) {
  const Actions asked = ask("tools/list");
  answer(asked.at(0), "{'tools':[]}");
  const auto error =
      must(mcp::Message::parse(mcp::make_error(std::to_string(asked.at(1).id), -1, "its words")));
  const auto listed = must(mcp::Message::parse(multiplexer_.from_server("b", error).back().json));
  EXPECT_EQ(listed.result()["tools"].size(), 1);
  EXPECT_THAT(std::string(listed.result()["tools"].raw()), Not(HasSubstr("its words")));
  EXPECT_EQ(listed.result()["_meta"]["bulkhead/unavailable"]["b"].text(), "its words");
}

}  // namespace
}  // namespace bulkhead::multiplexer

#include "lib/http/http_parser.h"

#include <rapidcheck.h>

#include "lib/base/text.h"
#include "lib/http/sse.h"
#include "support/scratch.h"

namespace bulkhead::http {
namespace {

using ::testing::HasSubstr;
using testing::must;
using ::testing::StartsWith;

// The steps as text, with the input cut every `cut` bytes.
std::string trace(Parser parser, std::string_view bytes, size_t cut = SIZE_MAX) {
  std::string out;
  while (!bytes.empty()) {
    std::string_view input = bytes.substr(0, cut);
    bytes.remove_prefix(input.size());
    for (;;) {
      const auto step = parser.next(input);
      if (!step) return "error: " + step.error().message;
      if (step->kind == Parser::Step::need_more) break;
      if (step->kind == Parser::Step::head) {
        out += fmt::format("<{}{}>", parser.head().target, parser.head().status);
      }
      out += step->kind == Parser::Step::end ? "." : step->piece;
    }
  }
  const auto last = parser.finish();
  return out + (!last ? "(cut)" : last->kind == Parser::Step::end ? "." : "");
}

Parser requests(ParserLimits limits = {}) { return Parser(Parser::Reads::requests, limits); }
Parser responses() { return Parser(Parser::Reads::responses); }

TEST(HttpParser, ReadsPipelinedRequestsHoweverTheyAreCut) {
  const std::string_view bytes =
      "POST /a HTTP/1.1\r\nHost: x\r\nContent-Length: 3\r\n\r\nabc\r\n"
      "POST /b HTTP/1.1\r\nHost: x\r\nTransfer-Encoding: chunked\r\n\r\n2;a=b\r\nde\r\n1\r\nf\r\n0\r\nT: "
      "v\r\n\r\n"
      "POST /c HTTP/1.1\r\nHost: x\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n"
      "GET /d HTTP/1.0\r\n\r\n";
  for (size_t cut = 1; cut <= bytes.size(); ++cut) {
    ASSERT_EQ(trace(requests(), bytes, cut), "</a0>abc.</b0>def.</c0>.</d0>.") << cut;
  }
}

TEST(HttpParser, ReadsEachKindOfResponse) {
  EXPECT_EQ(trace(responses(), "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\n\r\nall"), "<100>.<200>all.");
  EXPECT_EQ(trace(responses(), "HTTP/1.1 304 \r\nContent-Length: 9\r\n\r\n"), "<304>.");
  EXPECT_EQ(trace(responses(), "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nabc"), "<200>abc(cut)");
  Parser to_head = responses();
  to_head.expect_no_body();
  const std::string answer = "HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\n";
  EXPECT_EQ(trace(std::move(to_head), "HTTP/1.1 103 Early\r\n\r\n" + answer + answer + "x"),
            "<103>.<200>.<200>x.");
}

TEST(HttpParser, LeavesWhatFollowsAnUpgrade) {
  Parser parser = responses();
  std::string_view input = "HTTP/1.1 101 Switching\r\nb: 1\r\nA: 2\r\n\r\nframes";
  EXPECT_EQ(must(parser.next(input)).kind, Parser::Step::head);
  EXPECT_EQ(must(serialize(parser.head())), "HTTP/1.1 101 Switching\r\nb: 1\r\nA: 2\r\n\r\n");
  EXPECT_EQ(must(parser.next(input)).kind, Parser::Step::end);
  EXPECT_EQ(input, "frames");
}

TEST(HttpParser, RefusesAmbiguousFraming) {
  const auto with = [](std::string_view rest) {
    return trace(requests(), fmt::format("POST / HTTP/1.1\r\nHost: x\r\n{}", rest));
  };
  EXPECT_EQ(with("Content-Length: 1\r\n\r\na"), "</0>a.");
  for (const char* rest :
       {"Content-Length: 1\r\nContent-Length: 1\r\n\r\na", "Content-Length: 1, 1\r\n\r\na",
        "Content-Length: +1\r\n\r\na", "Content-Length:\r\n\r\n", "Content-Length : 1\r\n\r\na",
        "Content-Length: 99999999999999999999\r\n\r\n",
        "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
        "Transfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n", "Transfer-Encoding: x\r\n\r\n",
        "Transfer-Encoding: chunked\r\n\r\n1\na\r\n0\r\n\r\n",
        "Transfer-Encoding: chunked\r\n\r\n1\r\nab\r\n0\r\n\r\n",
        "Transfer-Encoding: chunked\r\n\r\n10000000000000001\r\na\r\n0\r\n\r\n", "A: b\r\n c\r\n\r\n",
        "A: b\nC: d\r\n\r\n", "A: b\rC: d\r\n\r\n", "Host: y\r\n\r\n"}) {
    EXPECT_THAT(with(rest), StartsWith("error")) << rest;
  }
  EXPECT_THAT(trace(requests(), "GET / HTTP/1.1\r\n\r\n"), HasSubstr("Host"));
}

TEST(HttpParser, KeepsToItsLimits) {
  const std::string_view bytes = "POST / HTTP/1.1\r\nHost: x\r\nContent-Length: 3\r\n\r\nabc";
  EXPECT_EQ(trace(requests({.head = 47, .fields = 2, .body = 3}), bytes), "</0>abc.");
  EXPECT_THAT(trace(requests({.head = 46}), bytes), HasSubstr("head is larger"));
  EXPECT_THAT(trace(requests({.fields = 1}), bytes), HasSubstr("more than 1 headers"));
  EXPECT_THAT(trace(requests({.body = 2}), bytes), HasSubstr("body is larger"));
}

TEST(HttpHead, RefusesToWriteWhatWouldSplitAMessage) {
  EXPECT_EQ(must(serialize({.method = "GET", .target = "/"})), "GET / HTTP/1.1\r\n\r\n");
  EXPECT_FALSE(serialize({.method = "GET", .target = "/ HTTP/1.1\r\n"}));
  EXPECT_FALSE(serialize({.status = 200, .headers = {{{"A", "b\r\nC: d"}}}}));
  EXPECT_FALSE(serialize({.status = 200, .headers = {{{"A:", "b"}}}}));
}

TEST(Sse, ReadsEveryLineEndHoweverItIsCut) {
  const std::string_view bytes =
      "\xEF\xBB\xBFid: 1\r\nretry: 5\r\n\r\n: note\n\nevent: e\rdata:a\rdata: b\r\rdata: cut";
  const std::vector<SseEvent> expected = {{.id = "1", .retry_milliseconds = 5},
                                          {.type = "e", .data = "a\nb"}};
  for (size_t cut = 1; cut <= bytes.size(); ++cut) {
    SseParser parser(100);
    std::vector<SseEvent> events;
    for (size_t at = 0; at < bytes.size(); at += cut) {
      for (SseEvent& event : must(parser.feed(bytes.substr(at, cut)))) events.push_back(std::move(event));
    }
    ASSERT_EQ(events, expected) << cut;
  }
  EXPECT_FALSE(SseParser(10).feed("data: " + std::string(100, 'x')));
}

TEST(Sse, DataCannotForgeAnEvent) {
  rc::detail::TestParams parameters;
  parameters.seed = 1;
  const auto property = [] {
    const auto data = *rc::gen::container<std::string>(rc::gen::element('\r', '\n', ':', ' ', 'a'));
    const auto events = must(SseParser(1000).feed(format_event({.data = data})));
    RC_ASSERT(events.size() == 1U);
    RC_ASSERT(events[0].data == replace_all(replace_all(data, "\r\n", "\n"), "\r", "\n"));
  };
  EXPECT_TRUE(rc::detail::checkTestable(property, rc::detail::TestMetadata(), parameters)
                  .is<rc::detail::SuccessResult>());
}

}  // namespace
}  // namespace bulkhead::http

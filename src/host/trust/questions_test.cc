#include "host/trust/questions.h"

#include "lib/base/process.h"
#include "support/trust_user.h"

namespace bulkhead::trust {
namespace {

class Questions : public TestUser {
 protected:
  Questions() {
    set_entry("tools.'*'.mode = 'ask' # careful");
    admitted();
  }

  Result<std::string> ask_in_a(const Inquiry& question) const { return ask(entry(), caller, question, "A"); }
  void answer(const Inquiry& question, Scope scope) const {
    must(accept(caller, must(ask_in_a(question)), scope));
  }
  bool passes(const Inquiry& question, const std::string& session = "A") const {
    return must(take_answer(entry(), caller, question, session)).has_value();
  }

  Inquiry but(std::string Inquiry::* field, const std::string& value) const {
    Inquiry other = call;
    other.*field = value;
    return other;
  }

  Inquiry call{.kind = QuestionKind::tool,
               .subject = "rm",
               .detail =
                   "path: /a"
                   "\xe2\x80"
                   "\xae",
               .fingerprint = "1"};
};

TEST_F(Questions, OnceIsForThatCallInThatSession) {
  const std::string id = must(ask_in_a(call));
  EXPECT_EQ(must(ask_in_a(call)), id);
  EXPECT_THAT(ascii_lower(shown()), HasSubstr("path: /a\\u{202e}"));
  EXPECT_FALSE(passes(call));
  must(accept(caller, id));
  EXPECT_FALSE(accept(caller, id));
  EXPECT_FALSE(passes(but(&Inquiry::fingerprint, "2")) || passes(call, "B"));
  EXPECT_TRUE(passes(call));
  EXPECT_FALSE(passes(call));
}

TEST_F(Questions, OnlyOneOfManyGatesGetsAOnce) {
  answer(call, Scope::once);
  std::vector<Process> gates(8);
  for (auto& gate : gates) gate = must(fork_process({}, [&] { return passes(call) ? 1 : 0; }));
  int passed = 0;
  for (auto& gate : gates) passed += gate.wait().shell_code();
  EXPECT_EQ(passed, 1);
}

TEST_F(Questions, AYesExpiresAndARefusalIsNone) {
  answer(call, Scope::once);
  const std::string path = caller.folders.state + "/trust/questions.json";
  Json file = must(parse_json(must(read_file(path))));
  Json& expires = file.at("answers").at(0).at("expires");
  EXPECT_LE(expires.as_int64(), unix_milliseconds() + 5 * 60'000);
  expires = unix_milliseconds() - 1;
  must(replace_file(path, to_json(file)));
  EXPECT_FALSE(passes(call));
  must(refuse(caller, must(ask_in_a(call))));
  EXPECT_FALSE(passes(call));
  EXPECT_THAT(waiting(), IsEmpty());
}

TEST_F(Questions, SessionCoversTheToolThereOnly) {
  answer(call, Scope::session);
  EXPECT_TRUE(passes(call) && passes(but(&Inquiry::fingerprint, "2")));
  EXPECT_FALSE(passes(but(&Inquiry::subject, "mv")) || passes(call, "B"));
}

TEST_F(Questions, AlwaysEditsThePolicyAndItsPin) {
  answer(call, Scope::always);
  EXPECT_THAT(must(read_file(caller.policy_file)), HasSubstr("# careful\ntools.rm.mode = \"allow\""));
  EXPECT_EQ(refusal(), "");
  EXPECT_TRUE(passes(call));
  EXPECT_THAT(error_of(accept(caller, must(ask_in_a(but(&Inquiry::subject, "*"))), Scope::always)),
              HasSubstr("no place"));
}

TEST_F(Questions, AlwaysNeverOverridesADeny) {
  set_entry("[[flows]]\nfrom = '*'\nto = 's'\nmode = 'deny'");
  EXPECT_FALSE(remember(entry(), caller,
                        {.kind = QuestionKind::flow, .sources = {"files"}, .rules = {RuleId::flow_content}},
                        "A", Scope::always));
  EXPECT_EQ(must(policy::load(caller)).flows.size(), 1);
}

TEST_F(Questions, OneServerCannotCrowdOutAnother) {
  must(ask({.name = "quiet"}, caller, call, "A"));
  for (int i = 0; i < 30; ++i) must(ask_in_a(but(&Inquiry::fingerprint, std::to_string(i))));
  EXPECT_EQ(waiting().size(), 26);
  EXPECT_EQ(waiting().front().server, "quiet");
}

TEST_F(Questions, AYesToBothFlowRulesAtOnceIsNoFullYesForEverySource) {
  answer({.kind = QuestionKind::flow,
          .sources = {"web"},
          .rules = {RuleId::flow_content, RuleId::flow_sequence}},
         Scope::always);
  EXPECT_THAT(must(policy::load(caller)).flows,
              ElementsAre(policy::Flow{"web", "s", policy::Mode::allow, "sequence"}));
}

TEST_F(Questions, AYesToTheSequenceRuleLeavesTheContentRule) {
  Inquiry flow{
      .kind = QuestionKind::flow, .subject = "post", .sources = {"files"}, .rules = {RuleId::flow_sequence}};
  must(remember(entry(), caller, flow, "A", Scope::always));
  EXPECT_THAT(must(policy::load(caller)).flows,
              ElementsAre(policy::Flow{"files", "s", policy::Mode::allow, "sequence"}));
  EXPECT_TRUE(passes(flow));
  flow.rules = {RuleId::flow_content};
  EXPECT_FALSE(passes(flow));
}

}  // namespace
}  // namespace bulkhead::trust

#include "host/policy_file/load.h"

#include "lib/base/text_file.h"
#include "model/credentials/masking.h"
#include "model/policy/command_line_grants.h"
#include "model/policy/entry_json.h"
#include "support/scratch.h"

namespace bulkhead::policy {
namespace {

using ::testing::ElementsAre;
using testing::error_of;
using ::testing::HasSubstr;
using testing::must;
using ::testing::Not;

constexpr std::string_view kExample = R"(version = 1

[servers.files]
command = ["npx", "-y", "server-filesystem", "~/projé😀"]
write = ["~/project"]
tools.move_file.mode = "ask"
tools.write_file.args.path = { under = ["~/project/docs"], one_of = ["a", 1, true] }

[servers.github]
command = ["github-mcp-server", "stdio"]
hosts = ["api.example.com"]
env = { TOOLSETS = "issues" }
secrets.TOKEN = { from = "env:GITHUB_TOKEN", hosts = ["api.example.com"] }
secrets.PASSWORD = { from = "command:pass show db", deliver = "plain" }

[servers.python]
command = ["node", "/opt/python-runner/server.js"]
fresh = true
exec = []
limits = { memory = "1.5GiB", processes = 64, call_seconds = 60, calls_per_minute = 600 }

[servers.a-tracker]
url = "https://mcp.example.com/mcp"

[[flows]]
from = "files"
to = "github"
mode = "allow"
)";

TEST(Load, ReadsTheExampleInItsOrder) {
  const Policy policy = must(parse(kExample));
  ASSERT_EQ(policy.servers.size(), 4);
  EXPECT_EQ(policy.servers[0].tools[0].mode, Mode::ask);
  EXPECT_THAT(*policy.servers[0].tools[1].args[0].one_of, ElementsAre("\"a\"", "1", "true"));
  EXPECT_EQ(policy.servers[1].env.at("TOOLSETS"), "issues");
  EXPECT_THAT(policy.servers[1].secrets[1].command, ElementsAre("pass", "show", "db"));
  EXPECT_EQ(policy.servers[2].limits.memory, uint64_t{3} << 29);
  EXPECT_EQ(policy.servers[2].exec, Strings{});
  EXPECT_EQ(policy.servers[3].name, "a-tracker");
  EXPECT_THAT(policy.flows, ElementsAre(Flow{"files", "github", Mode::allow}));
}

TEST(Load, EntriesSurviveJsonAndToml) {
  for (const Entry& entry : must(parse(kExample)).servers) {
    EXPECT_EQ(must(entry_from_json(entry.name, entry_to_json(entry))), entry);
    EXPECT_THAT(must(parse(entry_to_toml(entry))).servers, ElementsAre(entry));
  }
}

TEST(Load, ReadsFilesAsEditorsSaveThem) {
  const auto expected = must(parse(kExample)).servers;
  for (const auto encoding : {Encoding::utf8, Encoding::utf16_little, Encoding::utf16_big}) {
    for (const bool has_mark : {false, true}) {
      const std::string bytes = encode_text({replace_all(kExample, "\n", "\r\n"), encoding, has_mark});
      EXPECT_EQ(must(parse(bytes)).servers, expected);
      EXPECT_EQ(encode_text(must(decode_text(bytes))), bytes);
    }
  }
  EXPECT_TRUE(must(parse("")).servers.empty());
  EXPECT_TRUE(must(parse("\xef\xbb\xbf")).servers.empty());
  EXPECT_THAT(error_of(parse("version = 1\n# caf\xe9\n")), HasSubstr("line 2: a byte that is not UTF-8"));
}

TEST(Load, NamesTheLineAndTheFix) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"wirte = []", ":3: unknown key servers.s.wirte; did you mean write?"},
      {"limits.memroy = 1", "did you mean memory?"},
      {"tools.x = { mdoe = 'ask' }", "did you mean mode?"},
      {"tools.x = 'ask'", "such as { mode = \"ask\" }"},
      {"secrets.T = { form = 'env:T' }", "did you mean from?"},
      {"read = '/a'", ":3: servers.s.read must be a list of strings"},
      {"read = ['docs']", "start with /, ~/ or ${workspace}"},
      {"read = ['/a/${HOME}']", "no variable but"},
      {"read = [\"/a\\u0000b\"]", "must be a list of strings"},
      {"fresh = 'true'", "true or false"},
      {"limits.processes = -1", "whole number from 1"},
      {"limits.memory = 'lots'", "must be a size"},
      {"env.PORT = 80", "must be a string"},
      {"pin = 'never'", "one of \"first-use\", \"strict\""},
      {"hosts = ['https://example.com/']", "servers.s.hosts is not usable"},
      {"tools.x.args.a.matches = '('", "not an RE2 pattern"},
      {"url = 'https://example.com'", "contradicts `command`"},
      {"headers.A = 'b'", "is for `url` entries"},
      {"hosts = ['example.com']\nnetwork = 'unfiltered'", "contradicts network"},
      {"hosts = ['example.com']\nisolation = 'landlock'", "cannot be enforced"},
      {"dev = true\npin = 'strict'", "contradicts pin"},
      {"tools.x.hosts = []", "needs fresh = true"},
      {"fresh = true\nread = ['/a']\ntools.x.write = ['/a']", "can only narrow"},
      {"fresh = true\nread = ['~']\ntools.x.read = ['~/.ssh']", "can only narrow"},
      {"secrets.T = { from = 'env:T' }", "needs the `hosts`"},
      {"secrets.T = { from = 'env:T', hosts = ['example.com'] }", "may not reach"},
      {"secrets.T = { from = 'command:cat a | head', deliver = 'plain' }", "runs no shell"},
      {"env.A = '${secret:MISSING}'", "does not define"},
      {"command = ['y']", ":3: parsing key-value pair: cannot redefine"},
      {"[server.t]", "did you mean servers?"},
      {"[servers.'a/b']", "not a usable name"},
      {"[servers.t]", "needs a `command` or a `url`"},
      {"[flows]", "start each with [[flows]]"},
      {"[", ":3:"},
      {"```", "Markdown fence"},
      {"fresh\u00a0= true", "no-break space"},
      {"cwd = \u201c/a\u201d", "curly quotes"},
      {"fresh = true\rdev = true", "CR alone"},
      {"[.a]", ":3:"},
      {"[[\n", ":3:"},
      {"[servers.files]\nurl = 'https://example.com'\n[[flows]]\nfrom = 'filse'\nto = 's'",
       "did you mean files?"},
  };
  for (const auto& [lines, expected] : cases) {
    const auto policy = parse("[servers.s]\ncommand = ['x']\n" + lines);
    EXPECT_THAT(error_of(policy), HasSubstr(expected)) << lines;
    EXPECT_TRUE(!policy && policy.error().fault == Fault::usage) << lines;
  }
  EXPECT_THAT(error_of(parse("version = 2\nnovel = 1")), HasSubstr("upgrade bulkhead"));
  EXPECT_THAT(error_of(parse("{\"mcpServers\": {}}")), HasSubstr("this is JSON"));
}

TEST(Load, NeverRepeatsAToken) {
  for (const std::string token :
       {"ghp_a1B2c3D4e5F6g7H8i9J0", "tr0ub4dor", "0x12345678zz", "123456789012345678901234"}) {
    for (const auto* line :
         {"secrets.T = '@'", "secrets.T = @", "secrets.T = { from = '@' }", "secrets.T = \"@",
          "secrets.T = { from = 'env:T', value = '@' }", "secrets = ['@']", "pin = '@'", "pass_env = ['T=@']",
          "oauth.client_secret = '@'"}) {
      const auto policy = parse("[servers.s]\nurl = 'https://example.com'\n" + replace_all(line, "@", token));
      ASSERT_FALSE(policy) << line;
      EXPECT_THAT(policy.error().message, Not(HasSubstr(token.substr(2, 6))));
    }
  }
}

TEST(Load, OnlyTheDefaultFileMayBeAbsent) {
  const testing::Scratch scratch;
  Caller caller{.environment = Environment(nullptr), .folders = {.config = scratch.path("config")}};
  caller.policy_file = scratch.path("config/policy.toml");
  EXPECT_TRUE(must(load(caller)).servers.empty());
  caller.policy_file = scratch.path("other.toml");
  EXPECT_THAT(error_of(load(caller)), HasSubstr("other.toml"));
  EXPECT_THAT(error_of(find_entry(must(parse(kExample)), "githb")), HasSubstr("did you mean github?"));
}

TEST(Grants, MakeAnAdHocEntry) {
  const Caller caller{.environment = Environment(nullptr), .working_folder = "/work"};
  const Entry entry = must(ad_hoc_entry({.read = {".", "a/./b/", "~/c"}, .env = {"A=b=c", "D"}}, "",
                                        {"/bin/my tool", "x"}, caller));
  EXPECT_THAT(entry.read, ElementsAre("/work", "/work/a/b/", "~/c"));
  EXPECT_EQ(entry.env.at("A"), "b=c");
  EXPECT_THAT(entry.pass_env, ElementsAre("D"));
  EXPECT_TRUE(entry.unnamed && entry.name.starts_with("my_tool-") && is_entry_name(entry.name));
  EXPECT_NE(entry.name, must(ad_hoc_entry({}, "", {"/bin/my tool", "y"}, caller)).name);
  EXPECT_FALSE(is_entry_name(storage_key(entry)));
  EXPECT_THAT(error_of(granted({.hosts = {"a b"}}, caller)), HasSubstr("--host is not usable"));
  EXPECT_THAT(error_of(ad_hoc_entry({}, "../x", {"x"}, caller)), HasSubstr("--name"));
}

TEST(Tokens, AreHiddenAndOrdinaryWordsAreNot) {
  const Strings ordinary = {"@modelcontextprotocol/server-filesystem@2026.8.31",
                            "--require",
                            "/opt/x86_64-linux-gnu/a.js",
                            "--api-key",
                            "${secret:KEY}",
                            "postgres://me@localhost:5432/db"};
  EXPECT_EQ(credentials::mask_arguments(ordinary), ordinary);
  for (const Strings& words : std::vector<Strings>{{"--token", "hunter2"},
                                                   {"--password=hunter2"},
                                                   {"postgres://me:hunter2@localhost/db"},
                                                   {"https://example.com/?a=1&api_key=hunter2"},
                                                   {"Authorization: Bearer hunter2"},
                                                   {"aB3dE5hunter2fG7hI9jK1"}}) {
    EXPECT_THAT(join(credentials::mask_arguments(words), " "), Not(HasSubstr("hunter2")));
  }
  EXPECT_NE(credentials::mask_value("API_KEY", "one"), credentials::mask_value("API_KEY", "two"));
}

}  // namespace
}  // namespace bulkhead::policy

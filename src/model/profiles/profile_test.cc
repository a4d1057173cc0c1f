#include "model/profiles/profile.h"

#include <set>

#include "lib/net/host_grant.h"
#include "model/launcher/identity.h"
#include "support/scratch.h"

namespace bulkhead::profiles {
namespace {

Strings words_of(std::string_view line) {
  const auto parts = split(line, ' ');
  return {parts.begin(), parts.end()};
}

std::string profile_of(std::string_view line) {
  return find_profile({.backend = policy::Local{words_of(line)}}).value_or(Profile{}).name;
}

policy::Entry entry_matching(const std::string& match) {
  const std::string name = match.substr(match.find(':') + 1);
  if (match.starts_with("url:")) return {.backend = policy::Remote{"https://" + name + "/mcp"}};
  if (match.starts_with("python:")) return {.backend = policy::Local{{"python3", "-m", name}}};
  if (match.starts_with("program:")) return {.backend = policy::Local{{name}}};
  return {.backend = policy::Local{{match.starts_with("npm:") ? "npx" : "uvx", name}}};
}

TEST(Profiles, EachIsSoundAndFoundByAllItsNames) {
  const std::set<std::string> labels{"private", "untrusted", "outbound"};
  ASSERT_GE(profile_names().size(), 30U);
  for (const auto& name : profile_names()) {
    SCOPED_TRACE(name);
    const Profile profile = profile_named(name).value_or(Profile{});
    EXPECT_FALSE(profile.source.empty());
    EXPECT_FALSE(profile.matches.empty());
    EXPECT_TRUE(net::parse_host_grants(profile.proposal.hosts));
    for (const auto& label : profile.labels.value_or(Strings{})) EXPECT_TRUE(labels.contains(label));
    for (const auto& match : profile.matches)
      EXPECT_EQ(find_profile(entry_matching(match)).value_or(Profile{}).name, name);
  }
}

TEST(Profiles, AreFoundHoweverTheServerIsStarted) {
  for (const auto* line : {"npx -y @modelcontextprotocol/server-memory@latest",
                           "/opt/bin/pnpm dlx @modelcontextprotocol/server-memory",
                           "npx --package=@modelcontextprotocol/server-memory mcp-server-memory",
                           "node /x/node_modules/@modelcontextprotocol/server-memory/dist/index.js",
                           "/x/node_modules/.bin/mcp-server-memory"}) {
    EXPECT_EQ(profile_of(line), "memory") << line;
  }
  EXPECT_EQ(profile_of("uvx --python 3.12 MCP_Server_Git==1.0 -r ."), "git");
  EXPECT_EQ(identify(words_of("uvx --from mcp-server-git mcp-server-git -r .")).first_argument, 4U);
}

TEST(Profiles, AreNotLentToLookAlikes) {
  for (const auto* line :
       {"npx mcp-server-memory", "npx tavily-mcp@npm:other", "npx tavily-mcp@github:a/b",
        "npx other tavily-mcp", "npx --registry=https://a.example tavily-mcp", "npx -p other -p tavily-mcp x",
        "npx tavily-mcp-2", "uvx --from git+https://a.example/x mcp-server-git",
        "node /node_modules/tavily-mcp/../x/a.js", "npx -p"}) {
    EXPECT_EQ(profile_of(line), "") << line;
  }
  for (const auto* url :
       {"https://mcp.exa.ai.example.com/", "https://mcp.exa.ai@example.com/", "http://mcp.exa.ai/"}) {
    EXPECT_FALSE(find_profile({.backend = policy::Remote{url}})) << url;
  }
}

TEST(Profiles, ToolsRefineTheServersFacts) {
  const Profile playwright = profile_named("playwright").value_or(Profile{});
  EXPECT_TRUE(tool_facts(playwright, "browser_snapshot").reads_only);
  EXPECT_FALSE(tool_facts(playwright, "browser_navigate").reads_only);
  EXPECT_EQ(tool_facts(playwright, "browser_navigate").labels, (Strings{"untrusted", "outbound"}));
  EXPECT_EQ(tool_facts(playwright, "browser_file_upload").labels,
            (Strings{"private", "untrusted", "outbound"}));
}

TEST(Profiles, AMisspeltKeyIsAnError) {
  EXPECT_EQ(testing::error_of(parse_profile("x", "[propose]\nhost = []")), "line 2: unknown key host");
}

}  // namespace
}  // namespace bulkhead::profiles

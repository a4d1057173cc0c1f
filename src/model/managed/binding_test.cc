#include "model/managed/binding.h"

#include <algorithm>
#include <random>

#include "lib/net/host_grant.h"
#include "model/managed/managed_refusals.h"
#include "model/policy/coverage.h"
#include "model/policy/tool_rules.h"
#include "model/policy/widening.h"
#include "support/scratch.h"

namespace bulkhead::managed {
namespace {

using testing::error_of;
using ::testing::HasSubstr;
using testing::must;

Result<policy::Imposed> impose_text(const std::string& toml, const policy::Entry& entry) {
  const Findings findings{.command = entry.command(),
                          .url = entry.remote() != nullptr ? entry.remote()->url : "",
                          .home = "/home/u"};
  return impose_on(entry, findings, must(policy::parse_managed("version = 1\n" + toml)));
}

policy::Entry running(std::string_view line) {
  policy::Entry entry{.name = "renamed"};
  Strings command;
  for (const std::string_view word : split(line, ' ')) command.push_back(replace_all(word, "+++", " "));
  entry.set_command(command);
  if (line.starts_with("docker")) entry.backend = policy::Container{command};
  if (line.starts_with("http")) entry.backend = policy::Remote{std::string(line)};
  return entry;
}

bool is_restricted_as(const std::string& selector, std::string_view line) {
  return !must(impose_text(fmt::format("[[require]]\nservers = [\"{}\"]", selector), running(line)))
              .rules.empty();
}

bool is_allowed_as(const std::string& selector, std::string_view line) {
  return impose_text(fmt::format("allow.servers = [\"{}\"]", selector), running(line)).has_value();
}

TEST(ManagedIdentity, ARestrictionFindsAServerUnderEveryLauncher) {
  for (const char* line :
       {"npx -y @acme/mcp@1.2", "npx --registry https://r.example @acme/mcp", "npx -p @acme/mcp acme",
        "npx --package=@acme/mcp acme", "npx other@npm:@acme/mcp@1", "bunx @acme/mcp", "pnpm dlx @acme/mcp",
        "npm exec -- @acme/mcp", "env A=b nice npx @acme/mcp", "node node_modules/@acme/mcp/i.js",
        "node /p/node_modules/x/../@acme/./mcp/i.js", "npx tsx /p/node_modules/@acme/mcp/i.ts",
        "sh -c cd+++/x+++&&+++exec+++npx+++'@acme/mcp'", "docker run node npx @acme/mcp"})
    EXPECT_TRUE(is_restricted_as("npm:@acme/mcp", line)) << line;
  for (const char* line :
       {"uvx acme-mcp", "uvx Acme_MCP==1", "uvx acme.-mcp[cli]>=1", "uvx --from acme-mcp x",
        "uv run acme-mcp", "uv run --with acme_mcp x", "pipx run acme-mcp", "python3 -m acme_mcp.server",
        "python -macme_mcp", "/venv/bin/acme-mcp", "python /v/lib/site-packages/acme_mcp/__main__.py",
        "uvx --from https://h.example/acme_mcp-1.0-py3-none-any.whl x"})
    EXPECT_TRUE(is_restricted_as("pypi:Acme.Mcp", line)) << line;
  for (const char* line : {"https://MCP.example.com./x", "https://u@mcp.example.com:8443/",
                           "npx mcp-remote https://mcp.example.com/sse"})
    EXPECT_TRUE(is_restricted_as("url:mcp.example.com", line)) << line;
  for (const char* line : {"https://api.githubcopilot.com:443/mcp", "github-mcp-server stdio",
                           "docker run -i ghcr.io/github/github-mcp-server:v1"})
    EXPECT_TRUE(is_restricted_as("profile:github", line)) << line;
  EXPECT_TRUE(is_restricted_as("npm:@modelcontextprotocol/server-filesystem", "mcp-server-filesystem /"));
  EXPECT_TRUE(is_restricted_as("image:mcp/time", "docker run docker.io/mcp/time@sha256:00"));

  EXPECT_FALSE(is_restricted_as("npm:@acme/mcp", "npx @acme/mcp-other"));
  EXPECT_FALSE(is_restricted_as("pypi:acme-mcp", "npx files /home/u/acme-mcp"));
  EXPECT_FALSE(is_restricted_as("url:example.com", "https://mcp.example.com/"));
}

TEST(ManagedIdentity, APermissionIsOnlyForWhatAServerCertainlyIs) {
  for (const char* line : {"npx -y tool@1", "npx other@npm:tool", "npx -p tool tool"})
    EXPECT_TRUE(is_allowed_as("npm:tool", line)) << line;
  for (const char* line :
       {"npx tool@npm:other", "npx other tool", "npx -p tool node x.js", "npx -p tool -p other tool",
        "node node_modules/tool/i.js", "npx --node-options=--require=/x tool", "tool"})
    EXPECT_FALSE(is_allowed_as("npm:tool", line)) << line;
  EXPECT_TRUE(is_allowed_as("pypi:a-b", "uvx A_B@1.0"));
  for (const char* line :
       {"uvx --with other a-b", "uvx --from a-b python", "uvx --from a-b@https://h.example/x.whl a-b"})
    EXPECT_FALSE(is_allowed_as("pypi:a-b", line)) << line;
  EXPECT_FALSE(is_allowed_as("url:good.example", "https://good.example@bad.example/"));
  EXPECT_FALSE(is_allowed_as("image:a/b", "docker run --entrypoint sh a/b"));
  EXPECT_FALSE(impose_text("allow.servers = [\"profile:github\"]",
                           {.name = "s", .backend = policy::Local{{"x"}}, .profile = "github"}));
}

TEST(ManagedIdentity, NoPermissionHoldsWhereTheEntryCouldLoadOtherCode) {
  const auto is_allowed_with = [](const std::string& name, const std::string& value) {
    policy::Entry entry = running("npx tool");
    entry.env[name] = value;
    return impose_text("allow.servers = [\"npm:tool\"]", entry).has_value();
  };
  EXPECT_TRUE(is_allowed_with("NODE_OPTIONS", "--max-old-space-size=4096 --no-warnings"));
  EXPECT_TRUE(is_allowed_with("PATH", "~/.nvm/bin:/usr/bin"));
  for (const char* options : {"-r x", "--require=x", "--import ./x.js", "${secret:X}"})
    EXPECT_FALSE(is_allowed_with("NODE_OPTIONS", options)) << options;
  EXPECT_FALSE(is_allowed_with("LD_PRELOAD", "x.so"));
  EXPECT_FALSE(is_allowed_with("PATH", "${workspace}/bin:/usr/bin"));

  EXPECT_TRUE(is_allowed_as("npm:@a/b", "/home/u/.nvm/bin/npx @a/b"));
  for (const char* line : {"tools/npx @a/b", "npx -p @a/b @a/b"})
    EXPECT_FALSE(is_allowed_as("npm:@a/b", line)) << line;
  EXPECT_TRUE(is_allowed_as("pypi:a", "uvx --python 3.12 a"));
  EXPECT_FALSE(is_allowed_as("pypi:a", "uvx --python ./python a"));

  const auto managed = must(policy::parse_managed("version = 1\nallow.servers = [\"program:/opt/s.js\"]"));
  const auto starts = [&](const policy::Entry& entry, bool is_self_check = false) {
    const Findings findings{.command = entry.command(),
                            .program = "/usr/bin/node",
                            .script = is_self_check ? "" : "/opt/s.js",
                            .is_roots = true,
                            .is_self_check = is_self_check};
    return impose_on(entry, findings, managed).has_value();
  };
  EXPECT_TRUE(starts(running("node --no-warnings /opt/s.js --import=data")));
  for (const char* line :
       {"node --import=./x.js /opt/s.js", "node -r x /opt/s.js", "node --env-file=e /opt/s.js"})
    EXPECT_FALSE(starts(running(line))) << line;
  policy::Entry decoy = running("bulkhead verify decoy");
  EXPECT_TRUE(starts(decoy, true));
  decoy.env["LD_PRELOAD"] = "x.so";
  EXPECT_FALSE(starts(decoy, true));
}

TEST(ManagedPackages, ADigestDoesNotHideADeniedTag) {
  const std::string denied = R"(deny.packages = ["image:a:1.*"])";
  EXPECT_TRUE(impose_text(denied, running("docker run a:2.0@sha256:01")));
  EXPECT_FALSE(impose_text(denied, running("docker run a:1.2@sha256:01")));
}

TEST(ManagedPackages, AnImageGoesByItsDigestWhereItHasOne) {
  const std::string listed = R"(allow.packages = ["image:docker.io/library/a:1.*", "image:b@sha256:01"])";
  for (const char* image : {"a:1.2", "b@sha256:01", "b:any@sha256:01"})
    EXPECT_TRUE(impose_text(listed, running(fmt::format("docker run {}", image)))) << image;
  for (const char* image : {"a", "a:2", "a:1.2@sha256:02", "b:1", "r.example:5000/a:1.2"})
    EXPECT_THAT(error_of(impose_text(listed, running(fmt::format("docker run {}", image)))),
                HasSubstr("does not list"))
        << image;
}

// A small world, so that random rules often nest, overlap and tie.
class RandomRules {
 public:
  explicit RandomRules(uint32_t seed) : random_(seed) {}

  policy::Entry entry() {
    policy::Entry made{.name = "s",
                       .backend = policy::Local{{"npx", "tool"}},
                       .read = some({"/a", "/b/c"}),
                       .write = some({"/a/b", "/c"}),
                       .hide = some({"x"}),
                       .protect = some({"/a/b/y"}),
                       .unprotect = some({".git", "y"}),
                       .hosts = hosts(),
                       .private_hosts = hosts(),
                       .install_hosts = hosts(),
                       .sampling = mode(),
                       .elicitation = mode()};
    for (const std::string& pattern : patterns()) made.tools.push_back({pattern, mode()});
    return made;
  }

  std::string managed_file() {
    std::string text;
    if (pick(2) == 0) text += "allow.hosts = " + to_json(to_json_array(hosts())) + "\n";
    if (pick(3) == 0) text += "allow.registries = " + to_json(to_json_array(hosts())) + "\n";
    for (int count = pick(4); count > 0; --count) {
      text += fmt::format("[[require]]\nservers = [\"{}\"]\nsampling = \"{}\"\n",
                          Strings{"*", "npm:tool", "other"}[pick(3)], policy::name_of(mode()));
      if (pick(2) == 0) text += "hosts = " + to_json(to_json_array(hosts())) + "\n";
      text += fmt::format("hide = {}\nprotect = {}\n", to_json(to_json_array(some({"z", "/a/z"}))),
                          to_json(to_json_array(some({".git", "/c/y"}))));
      for (const std::string& pattern : patterns())
        text += fmt::format("tools.\"{}\".mode = \"{}\"\n", pattern, policy::name_of(mode()));
    }
    return text;
  }

 private:
  int pick(int count) { return static_cast<int>(random_() % count); }
  policy::Mode mode() { return static_cast<policy::Mode>(pick(3)); }
  Strings patterns() { return some({"*", "a*", "*b", "ab", "b"}); }
  Strings hosts() {
    return some({"*", "*:443", "*:8443", "*.example.com", "*.b.example.com:443", "a.example.com",
                 "a.example.com:80", "a.example.com:8443", "localhost:80", "10.0.0.1", "other.org"});
  }
  Strings some(Strings items) {
    std::erase_if(items, [&](const auto&) { return pick(3) != 0; });
    return items;
  }

  std::mt19937 random_;
};

// Each host is reached exactly where the user's list and every one of the administrator's grant it.
void expect_common_hosts(const policy::Entry& own, const policy::Entry& bound) {
  for (const auto list : {&policy::Entry::hosts, &policy::Entry::private_hosts}) {
    for (const char* host :
         {"a.example.com", "a.b.example.com", "example.com", "other.org", "localhost", "10.0.0.1"}) {
      for (const uint16_t port : policy::Ports{80, 443, 8443}) {
        const auto reaches = [&](const Strings& grants) {
          return net::grants(must(net::parse_host_grants(grants)), host, port);
        };
        ASSERT_EQ(reaches(bound.*list),
                  reaches(own.*list) && allows_host(bound.imposed, net::format_host_port(host, port)))
            << host << ":" << port;
      }
    }
  }
}

TEST(ManagedPolicy, NeverGrantsWhatTheUsersPolicyDoesNot) {
  int narrowed = 0;
  for (uint32_t seed = 0; seed < 400 && !HasFailure(); ++seed) {
    RandomRules random(seed);
    const policy::Entry own = random.entry();
    const std::string file = random.managed_file();
    SCOPED_TRACE(fmt::format("seed {}\n{}", seed, file));
    const policy::Entry bound = narrow(own, must(impose_text(file, own)));
    narrowed += bound.hosts != own.hosts ? 1 : 0;
    expect_common_hosts(own, bound);
    EXPECT_EQ(flow::enforced_labels(own) & ~(flow::enforced_labels(bound) | labels_to_keep(own, bound)), 0);
    for (const std::string& host : bound.install_hosts)
      EXPECT_TRUE(policy::covers_host(own.install_hosts, host));
    for (const char* tool : {"a", "ab", "b", "c"}) {
      EXPECT_GE(policy::rule_for_tool(bound, tool).mode, policy::rule_for_tool(own, tool).mode);
      for (const policy::ImposedRules& rules : bound.imposed.rules)
        EXPECT_GE(policy::rule_for_tool(bound, tool).mode, policy::rule_among(rules.tools, tool).mode);
    }
    // The lock's own test for widening judges all the other keys. It compares install_hosts only as text.
    policy::Entry rest = bound;
    rest.install_hosts = own.install_hosts;
    rest.imposed = {};
    EXPECT_EQ(policy::widenings(own, rest), Strings());
  }
  EXPECT_GT(narrowed, 100);
}

}  // namespace
}  // namespace bulkhead::managed

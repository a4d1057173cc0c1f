#include "host/packages/registry_settings.h"

#include "support/scratch.h"

namespace bulkhead::packages {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using testing::must;
using ::testing::Not;

// A staging area whose steps only take note of what they were granted.
class Configured : public ::testing::Test {
 protected:
  void configure(const Strings& command, Strings variables) {
    std::vector<char*> pointers;
    for (auto& variable : variables) pointers.push_back(variable.data());
    pointers.push_back(nullptr);
    const Caller caller{Environment(pointers.data()), {.home = home.path()}};
    const Request request = must(parse_request(command)).value();
    const auto read = request.ecosystem == Ecosystem::npm ? configure_npm : configure_uv;
    must(staging->configure([&] { return read({request, server, caller}, *staging); }));
    must(staging->run({"tool"}, "run"));
  }

  testing::Scratch home;
  policy::Entry server{
      .name = "s", .write = {"~/project"}, .hosts = {"api.example"}, .secrets = {{.name = "TOKEN"}}};
  policy::Entry granted;
  std::function<Strings()> refusals = [] { return Strings(); };
  std::unique_ptr<StagingArea> staging =
      must(StagingArea::open(home.path("staging"), server, [this](const Step& step) {
        granted = step.entry;
        const Strings refused = refusals();
        return Result<StepOutcome>({{.code = refused.empty() ? 0 : 1}, refused});
      }));
};

TEST_F(Configured, NpmReachesItsRegistriesAndNothingOfTheServers) {
  home.write(".npmrc",
             "\ufeff; mine\r\nregistry = http://overruled.example/\r\n@corp:registry = "
             "\"https://u:pw@corp.example/npm\"\r\n"
             "//corp.example/:_authToken=${CORP_TOKEN} # work\r\nscript-shell=/bin/zsh\r\n");
  configure({"npx", "a"}, {"NPM_CONFIG_REGISTRY=http://localhost:4873", "CORP_TOKEN=t0ken"});
  EXPECT_THAT(granted.hosts, ElementsAre("localhost:4873"));
  EXPECT_THAT(granted.private_hosts, ElementsAre("corp.example:443"));
  EXPECT_TRUE(granted.write.empty() && granted.secrets.empty());
  const std::string login = must(read_file(staging->settings.outside + "/login/npmrc"));
  EXPECT_THAT(login, HasSubstr("//corp.example/:_authToken=\"t0ken\"\n"));
  EXPECT_THAT(login, HasSubstr("//corp.example/npm/:_auth=\"dTpwdw==\"\n"));
  EXPECT_THAT(must(read_file(staging->settings.outside + "/npmrc")),
              Not(::testing::ContainsRegex("_auth|pw|zsh")));
}

TEST_F(Configured, UvKeepsTheOrderOfIndexesAndHoldsNoPassword) {
  home.write(".config/uv/uv.toml",
             "index-url = 'https://overruled.example/simple'\nno-build = true\n"
             "[[index]]\nname = 'my-corp'\nurl = 'https://corp.example/simple'\n"
             "[[index]]\nurl = 'https://explicit.example/'\nexplicit = true\n");
  home.write(".netrc",
             "machine other.example login x password y\nmachine flag.example\n login ann\n password pw1\n");
  configure({"uvx", "--index", "https://flag.example/s", "a"},
            {"UV_DEFAULT_INDEX=https://bob:pw2@main.example/s", "UV_INDEX_MY_CORP_PASSWORD=pw3"});
  EXPECT_EQ(granted.env.at("UV_INDEX"), "I0=https://flag.example/s I2=https://corp.example/simple");
  EXPECT_EQ(granted.env.at("UV_DEFAULT_INDEX"), "I1=https://main.example/s");
  EXPECT_EQ(granted.env.at("UV_NO_BUILD"), "true");
  Strings swaps;
  for (const auto& secret : granted.secrets)
    swaps.push_back(secret.hosts.at(0) + " " + must(read_file(secret.from.substr(5))));
  EXPECT_THAT(swaps, ElementsAre("flag.example:443 pw1", "main.example:443 pw2", "corp.example:443 pw3"));
  for (const auto& [name, value] : granted.env)
    EXPECT_THAT(value, Not(::testing::ContainsRegex("pw[123]$"))) << name;
}

TEST_F(Configured, OnlyAProbeAddsHostsAndOnlyPublicNames) {
  refusals = [&] {
    return granted.hosts.empty() ? Strings{"files.example", "localhost:22", "192.0.2.1:443", "*"} : Strings();
  };
  EXPECT_THAT(testing::error_of(staging->run({"tool"}, "install")), HasSubstr("refused files.example"));
  EXPECT_FALSE(staging->succeeds_quietly({"tool"}));
  EXPECT_TRUE(staging->discover_hosts({"tool"}));
  EXPECT_THAT(granted.hosts, ElementsAre("files.example"));
  EXPECT_THAT(granted.private_hosts, ElementsAre());
}

}  // namespace
}  // namespace bulkhead::packages

// A policy written for the first release must go on meaning the same.

#include "host/policy_file/load.h"
#include "model/policy/serve_settings.h"
#include "support/scratch.h"

namespace bulkhead::policy {
namespace {

TEST(Sample, VersionOneOpensWhole) {
  using ::testing::ElementsAre;
  const Policy policy = testing::must(load(std::string("tests/samples/policy-1.toml")));
  const auto entry = [&](std::string_view name) { return testing::must(find_entry(policy, name)); };

  const Entry local = entry("local");
  EXPECT_THAT(local.write, ElementsAre("${workspace}", "~/reports/"));
  EXPECT_EQ(local.limits, (Limits{1 << 30, 64, 64 << 20, 1 << 20, 60, 600}));
  EXPECT_EQ(local.secrets.size(), 2);
  EXPECT_EQ(local.tools.size(), 2);
  EXPECT_EQ(local.pin, Pinning::strict);
  EXPECT_EQ(entry("weak").local()->isolation, Isolation::landlock);
  EXPECT_TRUE(entry("window").display);
  EXPECT_THAT(entry("boxed").container()->allow, ElementsAre("privileged"));
  EXPECT_EQ(entry("remote").remote()->oauth.client_secret, "CLIENT");
  EXPECT_EQ(entry("signed").remote()->oauth.redirect_port, 8765);
  EXPECT_THAT(policy.flows, ElementsAre(Flow{"local", "*", Mode::allow, "sequence"}));
  EXPECT_EQ(policy.journal.max_size, 100'000'000);
  EXPECT_EQ(policy.serve->limits.hops, 2);
  EXPECT_EQ(policy.serve->auth.dpop, Dpop::require);
  EXPECT_THAT(*policy.serve->auth.access.at(0).tools, ElementsAre("run"));
}

}  // namespace
}  // namespace bulkhead::policy

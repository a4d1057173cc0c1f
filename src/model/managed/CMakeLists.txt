bulkhead_module(USES lib/base lib/git lib/json lib/net lib/toml model/events model/flow model/launcher model/policy
  model/profiles model/protection)

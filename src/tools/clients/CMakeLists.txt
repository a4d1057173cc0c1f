bulkhead_module(USES host/hook host/policy_file lib/base lib/json lib/sandbox lib/store lib/toml model/credentials
  model/events model/hook model/launcher model/messages model/policy)

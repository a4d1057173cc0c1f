bulkhead_module(USES lib/base lib/json lib/sandbox lib/store lib/toml model/credentials model/events
  model/launcher model/messages model/policy)

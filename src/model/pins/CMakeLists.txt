bulkhead_module(USES lib/base lib/json lib/toml model/policy)

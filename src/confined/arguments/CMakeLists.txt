bulkhead_module(USES confined/schema lib/json lib/net lib/toml model/events model/policy lib::re2 TEST_USES
  host/monitor lib/base)

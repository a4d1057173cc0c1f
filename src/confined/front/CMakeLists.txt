bulkhead_module(USES host/oauth lib/base lib/http lib/json lib/net model/events model/mcp model/policy
  lib::cjose)

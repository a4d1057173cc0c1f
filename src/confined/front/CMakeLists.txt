bulkhead_module(USES confined/journal lib/base lib/http lib/ipc lib/json lib/net model/events model/journal
  model/mcp model/messages model/oauth model/policy lib::cjose)

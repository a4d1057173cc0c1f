bulkhead_module(USES confined/journal host/oauth lib/base lib/http lib/ipc lib/json lib/net model/events
  model/journal model/mcp model/messages model/policy lib::cjose)

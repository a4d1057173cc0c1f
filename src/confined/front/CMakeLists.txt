bulkhead_module(USES confined/journal confined/multiplexer confined/redirect confined/replica
  lib/base lib/http lib/ipc lib/json lib/net lib::cjose
  model/accounts model/events model/journal model/mcp model/messages model/oauth model/policy)

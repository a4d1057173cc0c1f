bulkhead_module(USES confined/telemetry host/journal lib/base lib/ipc lib/json lib/net lib/sandbox model/events model/journal
  model/policy)

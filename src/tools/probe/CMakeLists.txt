bulkhead_module(USES confined/egress host/monitor host/trust lib/base lib/http lib/ipc lib/json lib/net
  lib/sandbox model/launcher model/mcp model/policy)

bulkhead_module(USES confined/fetcher lib/base lib/http lib/ipc lib/net model/events model/mcp model/oauth
  model/policy model/remote)

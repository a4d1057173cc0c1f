bulkhead_module(USES confined/fetcher confined/redirect host/secrets lib/base lib/http lib/ipc lib/json
  lib/net lib/sandbox lib/store model/mcp model/oauth model/policy model/remote)

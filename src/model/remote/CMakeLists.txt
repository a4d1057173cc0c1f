bulkhead_module(USES lib/base lib/http lib/json lib/net model/mcp model/oauth)

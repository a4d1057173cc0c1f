bulkhead_module(USES lib/base lib/http lib/json lib/net lib/sandbox model/mcp lib::cjose)

bulkhead_module(USES lib/base lib/json model/mcp)

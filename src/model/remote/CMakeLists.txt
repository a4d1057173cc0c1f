bulkhead_module(USES lib/json model/mcp)

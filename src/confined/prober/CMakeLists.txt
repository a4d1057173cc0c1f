bulkhead_module(USES lib/base lib/ipc lib/json lib/net model/mcp model/policy model/probe)

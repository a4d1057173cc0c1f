bulkhead_module(USES host/oauth lib/http lib/ipc lib/net model/events model/mcp)

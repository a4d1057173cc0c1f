bulkhead_module(USES host/oauth lib/base lib/http lib/ipc lib/net model/events model/mcp model/remote)

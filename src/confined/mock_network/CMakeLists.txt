bulkhead_module(USES confined/egress lib/http lib/ipc lib/net lib/sandbox model/probe)

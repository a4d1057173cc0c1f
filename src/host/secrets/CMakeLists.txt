bulkhead_module(USES lib/base lib/ipc lib/json lib/net lib/store model/accounts model/agent_clients model/egress model/policy)

bulkhead_module(USES host/policy_file lib/base lib/ipc lib/json lib/net model/journal model/policy)

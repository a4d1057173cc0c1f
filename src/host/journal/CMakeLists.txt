bulkhead_module(USES confined/journal lib/base lib/ipc lib/json model/journal model/policy)

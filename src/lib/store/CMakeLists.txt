bulkhead_module(USES lib/base lib/ipc lib/json)

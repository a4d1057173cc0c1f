bulkhead_module(USES lib/base lib/ipc lib/json lib/net lib/postgres lib/store lib::crypto)

bulkhead_module(USES lib/base lib/ipc lib/json lib/postgres lib/store lib::crypto)

bulkhead_module(USES lib/base lib/ipc lib/postgres lib/store lib::crypto)

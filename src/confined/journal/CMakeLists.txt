bulkhead_module(USES lib/ipc model/journal)

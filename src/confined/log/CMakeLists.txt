bulkhead_module(USES lib/base lib/ipc model/journal model/messages)

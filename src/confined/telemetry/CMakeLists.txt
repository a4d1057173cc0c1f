bulkhead_module(USES lib/base lib/http lib/ipc lib/json lib/net model/credentials model/events model/journal)

bulkhead_module(USES confined/flow confined/inspect lib/base lib/ipc lib/json model/credentials model/journal)

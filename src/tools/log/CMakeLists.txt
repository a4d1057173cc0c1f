bulkhead_module(USES confined/journal host/journal lib/base lib/json model/events model/journal)

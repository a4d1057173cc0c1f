bulkhead_module(USES lib/json model/events model/journal)

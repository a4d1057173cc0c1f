bulkhead_module(USES lib/base lib/json lib/net lib/sandbox lib/store model/launcher model/policy)

bulkhead_module(USES lib/base lib/json lib/store model/policy)

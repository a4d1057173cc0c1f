bulkhead_module(USES lib/base lib/json)

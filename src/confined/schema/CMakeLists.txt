bulkhead_module(USES lib/base lib/json lib/net lib::re2)

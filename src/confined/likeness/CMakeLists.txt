bulkhead_module(USES lib/json model/pins lib::re2)

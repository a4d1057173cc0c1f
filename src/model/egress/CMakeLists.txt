bulkhead_module(USES lib/net)

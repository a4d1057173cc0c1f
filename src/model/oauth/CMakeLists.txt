bulkhead_module(USES lib/base lib/http lib/net)

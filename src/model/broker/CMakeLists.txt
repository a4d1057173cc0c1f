bulkhead_module(USES lib/base lib/changes model/protection)

bulkhead_module(USES lib/base lib/changes lib/sandbox model/protection)

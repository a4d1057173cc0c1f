bulkhead_module(USES lib/base lib/changes lib/store model/policy model/protection)

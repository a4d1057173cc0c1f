bulkhead_module(USES lib/base lib/net model/policy model/profiles)

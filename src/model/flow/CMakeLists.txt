bulkhead_module(USES lib/base lib/net model/credentials model/policy model/profiles)

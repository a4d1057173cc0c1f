bulkhead_module(USES confined/flow host/plan lib/base lib/net model/flow model/policy model/profiles)

bulkhead_module(USES host/plan lib/base lib/net lib/sandbox lib/store model/events model/flow model/managed
  model/policy model/protection)

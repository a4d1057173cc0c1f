bulkhead_module(USES host/plan lib/base lib/net lib/sandbox lib/store model/events model/policy
  model/protection tools/log)

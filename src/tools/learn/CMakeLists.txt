bulkhead_module(USES host/needs host/plan lib/base lib/net model/events model/policy model/protection
  tools/log)

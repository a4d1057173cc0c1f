bulkhead_module(USES host/egress host/secrets lib/base lib/http lib/ipc lib/json lib/net model/egress
  model/events)

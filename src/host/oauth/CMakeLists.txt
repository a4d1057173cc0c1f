bulkhead_module(USES host/secrets lib/base lib/http lib/ipc lib/json lib/net lib/sandbox lib/store
  model/policy)

bulkhead_module(USES host/manifests host/plan lib/base lib/ipc lib/json lib/net lib/sandbox lib/store
  model/credentials model/launcher model/managed model/packages model/policy)

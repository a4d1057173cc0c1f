bulkhead_module(USES host/manifests lib/base lib/ipc lib/json lib/net lib/sandbox lib/store model/launcher
  model/packages model/policy)

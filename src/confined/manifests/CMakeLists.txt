bulkhead_module(USES lib/base lib/git lib/ipc model/credentials model/launcher model/manifests model/packages
  model/policy)

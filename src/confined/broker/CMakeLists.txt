bulkhead_module(USES confined/manifests lib/base lib/changes lib/git lib/ipc lib/sandbox model/broker
  model/protection)

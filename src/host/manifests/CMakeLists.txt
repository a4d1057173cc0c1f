bulkhead_module(USES confined/manifests lib/base lib/ipc lib/sandbox model/manifests)

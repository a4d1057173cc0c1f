bulkhead_module(USES lib/base lib/ipc model/launcher model/manifests model/packages)

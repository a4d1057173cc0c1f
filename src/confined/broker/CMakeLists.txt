bulkhead_module(USES lib/base lib/changes lib/git lib/ipc lib/sandbox model/broker model/protection)

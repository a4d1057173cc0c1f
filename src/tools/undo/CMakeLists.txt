bulkhead_module(USES host/changes host/trust lib/base lib/changes lib/ipc lib/json lib/sandbox model/policy model/protection)

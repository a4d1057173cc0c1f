bulkhead_module(USES host/secrets lib/base lib/ipc lib/json lib/store model/events model/policy lib::toml)

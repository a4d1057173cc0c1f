bulkhead_module(USES confined/bridge host/oauth host/secrets lib/base lib/sandbox model/policy)

bulkhead_module(USES confined/egress host/secrets lib/base lib/net lib/sandbox model/egress model/policy)

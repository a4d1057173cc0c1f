bulkhead_module(USES confined/journal lib/base)

bulkhead_module(USES host/journal lib/base lib/json model/events model/journal TEST_USES confined/journal)

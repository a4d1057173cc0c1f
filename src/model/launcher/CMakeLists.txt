bulkhead_module(USES lib/base TEST_USES host/packages)

bulkhead_module(USES lib/base model/policy TEST_USES model/credentials)

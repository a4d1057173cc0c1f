bulkhead_module(USES lib/base model/managed model/policy TEST_USES model/credentials)

bulkhead_module(USES lib/base model/launcher model/policy)

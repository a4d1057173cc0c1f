bulkhead_module(USES lib/base model/oauth)

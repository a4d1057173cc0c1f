bulkhead_module(USES lib::fmt lib::crypto)

bulkhead_module(USES host/plan lib/base model/flow)

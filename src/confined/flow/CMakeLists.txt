bulkhead_module(USES confined/inspect host/sessions lib/base lib/json model/events model/flow model/policy)

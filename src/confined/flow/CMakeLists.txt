bulkhead_module(USES confined/inspect lib/base lib/json model/events model/flow model/policy TEST_USES
  host/sessions)

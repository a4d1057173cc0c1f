bulkhead_module(USES host/journal host/plan host/policy_file lib/base lib/json lib/store model/events
  model/messages model/pins model/policy lib::re2 TEST_USES confined/gate)

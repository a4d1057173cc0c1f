bulkhead_module(USES confined/likeness host/changes host/journal host/plan host/policy_file host/sessions
  lib/base lib/changes lib/json lib/sandbox
  lib/store model/broker model/credentials model/events model/messages model/pins model/policy model/protection
  TEST_USES confined/gate)

bulkhead_module(USES confined/hook host/journal host/plan host/policy_file host/sessions host/trust lib/base lib/json
  lib/sandbox model/events model/flow model/hook model/managed model/messages model/policy model/protection)

bulkhead_module(USES confined/console host/policy_file host/sessions host/trust lib/base lib/ipc lib/json
  lib/net lib/sandbox model/credentials model/flow model/messages model/policy model/profiles tools/audit
  tools/log TEST_USES host/journal)

bulkhead_module(USES confined/front host/accounts host/journal host/policy_file host/replica host/state lib/base lib/http lib/ipc
  lib/net lib/sandbox model/messages model/policy)

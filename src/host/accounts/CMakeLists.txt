bulkhead_module(USES confined/stand_in host/monitor host/oauth host/policy_file host/secrets lib/base lib/ipc lib/json
  lib/net lib/sandbox lib/store model/accounts model/oauth model/policy)

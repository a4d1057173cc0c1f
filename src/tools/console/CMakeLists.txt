bulkhead_module(USES confined/console host/changes host/journal host/monitor host/needs host/policy_file host/trust
  lib/base lib/ipc lib/json lib/net lib/sandbox model/credentials model/messages model/pins model/policy tools/audit
  tools/enforced tools/log tools/undo)

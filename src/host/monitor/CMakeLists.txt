bulkhead_module(USES confined/broker confined/egress confined/flow confined/gate confined/greeter host/changes
  host/container host/egress host/journal host/manifests host/needs host/oauth host/packages host/plan
  host/policy_file host/remote host/secrets host/sessions host/terminal host/trust lib/base lib/changes lib/ipc
  lib/net lib/sandbox model/broker model/egress model/events model/flow model/launcher model/managed model/messages
  model/policy model/protection)

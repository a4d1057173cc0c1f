bulkhead_module(USES host/monitor host/needs host/plan host/policy_file host/secrets host/sessions host/trust lib/base
  lib/ipc lib/net lib/sandbox model/agent model/broker model/egress model/events model/evidence model/flow
  model/managed model/messages model/policy)

bulkhead_module(USES confined/evidence host/manifests host/monitor host/needs host/packages host/plan
  host/policy_file host/secrets host/trust lib/base lib/git lib/json lib/net lib/sandbox lib/store model/credentials
  model/evidence model/launcher model/policy model/profiles tools/clients TEST_USES model/flow)

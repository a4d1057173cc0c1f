bulkhead_module(USES confined/mock_network confined/prober host/monitor host/trust lib/base lib/net
  lib/sandbox model/credentials model/launcher model/policy model/probe)

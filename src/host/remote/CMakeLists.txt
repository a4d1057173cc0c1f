bulkhead_module(USES confined/bridge host/oauth host/secrets lib/base lib/sandbox model/policy TEST_USES
  lib/http lib/net model/remote)

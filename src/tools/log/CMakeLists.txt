bulkhead_module(USES confined/log host/journal lib/base lib/json lib/sandbox model/journal model/messages
  TEST_USES confined/journal lib/ipc)

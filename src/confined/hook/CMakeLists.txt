bulkhead_module(USES confined/flow confined/inspect confined/journal lib/base lib/json lib/net model/events model/flow model/hook
  model/journal model/launcher model/messages model/policy)

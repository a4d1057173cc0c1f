bulkhead_module(USES confined/arguments confined/flow confined/inspect confined/journal host/plan
  host/sessions lib/base lib/ipc lib/json lib/net model/events model/mcp model/messages model/pins
  model/policy)

bulkhead_module(USES confined/arguments confined/flow confined/inspect confined/journal confined/schema lib/base
  lib/changes lib/ipc lib/json lib/net lib/toml model/broker model/events model/evidence model/flow model/journal
  model/managed model/mcp model/messages model/pins model/policy model/profiles model/protection model/remote)

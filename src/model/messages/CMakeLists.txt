bulkhead_module(USES lib/base lib/changes lib/json model/events model/evidence model/flow model/journal model/pins
  model/policy model/protection)

bulkhead_module(USES host/monitor host/oauth host/plan host/policy_file host/secrets host/sessions host/trust lib/base
  lib/json model/flow model/managed model/pins model/policy tools/clients tools/wrap)

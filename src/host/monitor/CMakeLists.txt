bulkhead_module(USES confined/flow confined/gate confined/greeter host/container host/egress host/journal
  host/needs host/oauth host/packages host/plan host/remote host/secrets host/sessions host/trust lib/base
  lib/ipc lib/net lib/sandbox model/events model/launcher model/messages model/policy TEST_USES
  host/policy_file)

# The command line wires the other modules together, so it may use them all.
bulkhead_module(USES confined/inside host/accounts host/agent host/agent_browser host/agent_clients host/agent_git
  host/agent_tools host/changes host/container host/hook host/journal host/monitor host/needs host/oauth host/packages
  host/plan host/policy_file host/secrets host/serve host/state host/telemetry host/trust lib/base lib/json lib/net
  model/accounts model/agent model/credentials model/events model/evidence model/hook model/managed model/oauth
  model/pins model/policy tools/audit tools/clients tools/console tools/enforced tools/learn tools/log tools/undo
  tools/verify tools/wrap)
target_compile_definitions(cli PUBLIC BULKHEAD_VERSION="${PROJECT_VERSION}")

add_executable(bulkhead main.cc)
target_link_libraries(bulkhead PRIVATE cli)

# The kernel maps code 64 KiB at a time, and the linker keeps the first copy of each template. With the modules that
# `run` executes first and side by side, a launch maps about a megabyte less.
foreach(module IN ITEMS lib_base lib_json lib_toml lib_net lib_store lib_ipc lib_sandbox
    model_launcher model_credentials model_policy model_profiles model_events model_journal model_pins
    model_messages model_protection model_flow model_mcp model_egress model_evidence
    host_journal host_policy_file host_plan host_trust host_secrets host_sessions host_egress host_needs host_monitor
    confined_journal confined_schema confined_arguments confined_inspect confined_flow confined_gate confined_egress)
  target_sources(bulkhead PRIVATE $<TARGET_OBJECTS:${module}>)
endforeach()

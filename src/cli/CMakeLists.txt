# The command line wires the other modules together, so it may use them all.
bulkhead_module(USES host/container host/monitor host/oauth host/packages host/plan host/policy_file
  host/secrets host/serve host/trust lib/base lib/json model/credentials model/oauth model/pins model/policy
  tools/audit tools/clients tools/console tools/learn tools/log tools/verify tools/wrap)
target_compile_definitions(cli PUBLIC BULKHEAD_VERSION="${PROJECT_VERSION}")

add_executable(bulkhead main.cc)
target_link_libraries(bulkhead PRIVATE cli)

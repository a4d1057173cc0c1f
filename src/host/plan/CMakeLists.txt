bulkhead_module(USES lib/base lib/json lib/sandbox model/events model/policy model/protection)
bulkhead_embed(host_plan apparmor_files ${PROJECT_SOURCE_DIR}/packaging/apparmor/bulkhead)

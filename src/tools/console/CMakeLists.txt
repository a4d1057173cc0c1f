bulkhead_module(USES host/policy_file host/sessions host/trust lib/base lib/http lib/json lib/net model/flow
  model/policy model/profiles tools/audit tools/log)
file(GLOB page CONFIGURE_DEPENDS web/*.html web/*.css web/*.js web/*.svg)
bulkhead_embed(tools_console console_page_files ${page})

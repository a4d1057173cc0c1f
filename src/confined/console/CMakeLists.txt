bulkhead_module(USES lib/base lib/http lib/ipc lib/json lib/net model/messages)
file(GLOB page CONFIGURE_DEPENDS web/*.html web/*.css web/*.js web/*.svg)
bulkhead_embed(confined_console console_page_files ${page})

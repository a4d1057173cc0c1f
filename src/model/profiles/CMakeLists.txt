bulkhead_module(USES lib/base model/launcher model/policy lib::toml TEST_USES lib/net)
file(GLOB data CONFIGURE_DEPENDS data/*.toml)
bulkhead_embed(model_profiles profile_files ${data})

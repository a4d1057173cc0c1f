bulkhead_module(USES lib/base lib::boost_json lib::simdjson)

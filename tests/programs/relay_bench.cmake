bulkhead_program(relay_bench USES lib_base lib_json)

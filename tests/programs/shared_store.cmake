bulkhead_program(shared_store USES host_state lib_store)

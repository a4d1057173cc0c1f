bulkhead_program(ledger_server USES lib_base lib_json)

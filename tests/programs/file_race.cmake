bulkhead_program(file_race)

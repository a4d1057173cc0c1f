bulkhead_module(USES lib/base)

# Only the header is needed to build: the library is loaded when a database is first used.
find_path(libpq_folder postgresql/libpq-fe.h)
if(NOT libpq_folder)
  message(FATAL_ERROR "libpq-fe.h was not found. Install libpq-dev, or run ./dev setup.")
endif()

bulkhead_module(USES lib/base lib/net lib::zlib)

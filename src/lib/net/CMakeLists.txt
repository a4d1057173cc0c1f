bulkhead_module(USES lib/base lib::boost_url lib::ssl resolv)

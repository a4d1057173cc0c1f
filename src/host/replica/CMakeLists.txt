bulkhead_module(USES host/sessions host/state lib/base lib/ipc lib/json lib/postgres model/messages)

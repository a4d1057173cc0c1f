bulkhead_module(USES lib/base model/mcp model/messages model/policy model/remote)

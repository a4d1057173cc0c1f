bulkhead_module(USES confined/tool_scan host/container host/manifests host/plan host/policy_file host/sessions
  host/trust lib/base lib/json lib/net lib/sandbox lib::toml model/credentials model/flow model/launcher model/managed
  model/messages model/packages model/policy tools/clients tools/enforced tools/probe tools/wrap)
bulkhead_embed(tools_audit audit_data advisories.toml report.css)

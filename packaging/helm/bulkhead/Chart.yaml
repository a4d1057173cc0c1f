apiVersion: v2
name: bulkhead
description: Confined MCP servers over HTTP, with authentication and a sandbox for each user
type: application
version: 0.1.0
appVersion: "0.1.0"
# For the preStop sleep and appArmorProfile.
kubeVersion: ">=1.30.0-0"

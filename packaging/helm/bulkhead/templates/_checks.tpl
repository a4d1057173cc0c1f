{{/* Refuses values that would install, and then not work. */}}
{{- define "bulkhead.checks" -}}
{{- $v := .Values }}
{{- $several := gt (int (include "bulkhead.mostReplicas" .)) 1 }}
{{- $issuer := include "bulkhead.policyValue" (list . "auth" "issuer") }}

{{- if not $v.image.repository }}
{{- fail "Set image.repository to your registry's copy of the image that `./dev package` makes." }}
{{- end }}

{{- if $v.existingConfigMap.name }}
{{- if or $v.policy $v.lock $v.managedPolicy }}
{{- fail "With existingConfigMap.name, put policy, lock and managedPolicy in that ConfigMap, not in the values." }}
{{- end }}
{{- else if not $v.policy }}
{{- fail "Give a policy: --set-file policy=policy.toml, or existingConfigMap.name." }}
{{- else if $v.existingConfigMap.managedPolicy }}
{{- fail "existingConfigMap.managedPolicy needs existingConfigMap.name. Otherwise use --set-file managedPolicy=FILE." }}
{{- end }}
{{- range list "policy" "managedPolicy" }}
{{- $problem := (fromToml (get $v .)).Error }}
{{- if $problem }}{{ fail (printf "%s is not TOML; give a file with --set-file, not --set. %s" . $problem) }}{{ end }}
{{- end }}

{{- if and $several (not $v.state.existingSecret) }}
{{- fail "Several replicas need shared state, or each has its own sessions, pins and flow state. Set state.existingSecret." }}
{{- end }}
{{- if and $v.state.existingSecret $v.policy (not $issuer) (not $v.token.existingSecret) }}
{{- fail "Each pod would make up a token of its own. Set token.existingSecret, or an [auth] issuer in the policy." }}
{{- end }}
{{- if and $issuer $v.token.existingSecret }}
{{- fail "token.existingSecret would go round the policy's [auth] issuer. Leave out one of them." }}
{{- end }}
{{- if and $v.persistence.existingClaim $v.state.existingSecret }}
{{- fail "Pods cannot share a home, so persistence.existingClaim is only for one replica with no state.existingSecret." }}
{{- end }}

{{- if and (eq $v.sandbox.procMount "Unmasked") $v.sandbox.hostUsers }}
{{- fail "Kubernetes allows sandbox.procMount=Unmasked only with sandbox.hostUsers=false." }}
{{- end }}
{{- if eq $v.sandbox.isolation "landlock" }}
{{- range $name, $entry := (fromToml $v.policy).servers }}
{{- if and $entry.command (eq ($entry.isolation | default "namespaces") "namespaces") }}
{{- fail (printf "With sandbox.isolation=landlock, the entry %s cannot start: it needs isolation = \"landlock\"." $name) }}
{{- end }}
{{- end }}
{{- end }}

{{- if and $v.ingress.enabled (not $v.ingress.host) }}{{ fail "Set ingress.host." }}{{ end }}
{{- if and $v.metrics.podMonitor.enabled (not $v.metrics.enabled) }}{{ fail "metrics.podMonitor needs metrics.enabled." }}{{ end }}

{{- /* A rule with no `to` would allow every address. */}}
{{- if $v.networkPolicy.enabled }}
{{- if and $v.state.existingSecret (not $v.networkPolicy.database.to) }}
{{- fail "The network policy would cut off the database. Say where it is in networkPolicy.database.to." }}
{{- end }}
{{- if and $issuer (not $v.networkPolicy.issuer.to) }}
{{- fail "The network policy would cut off the issuer. Say where it, or your proxy, is in networkPolicy.issuer.to." }}
{{- end }}
{{- if and $v.metrics.podMonitor.enabled (not $v.networkPolicy.scrapers) }}
{{- fail "The network policy would keep Prometheus out. Say where it is in networkPolicy.scrapers." }}
{{- end }}
{{- end }}
{{- end }}

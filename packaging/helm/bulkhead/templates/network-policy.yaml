{{- with .Values.networkPolicy }}
{{- if .enabled }}
{{- $replicas := list (dict "podSelector" (dict "matchLabels" (include "bulkhead.selector" $ | fromYaml))) }}
{{- $ingress := list (dict "from" .clients "ports" (list (dict "port" 8808))) }}
{{- $egress := list }}
{{- if and $.Values.metrics.enabled .scrapers }}
{{- $ingress = append $ingress (dict "from" .scrapers "ports" (list (dict "port" 9464))) }}
{{- end }}
{{- if $.Values.state.existingSecret }}
{{- $ingress = append $ingress (dict "from" $replicas "ports" (list (dict "port" 8809))) }}
{{- $egress = append $egress (dict "to" $replicas "ports" (list (dict "port" 8809))) }}
{{- end }}
{{- range list .dns .database .issuer }}
{{- if and . .to }}{{ $egress = append $egress . }}{{ end }}
{{- end }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "bulkhead.metadata" $ | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "bulkhead.selector" $ | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    {{- toYaml $ingress | nindent 4 }}
  egress:
    {{- concat $egress .egress | default list | toYaml | nindent 4 }}
{{- end }}
{{- end }}

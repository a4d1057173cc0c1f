{{- if not .Values.existingConfigMap.name }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "bulkhead.metadata" . | nindent 2 }}
data:
  policy.toml: {{ quote .Values.policy }}
  {{- with .Values.lock }}
  policy.lock: {{ quote . }}
  {{- end }}
  {{- with .Values.managedPolicy }}
  managed.toml: {{ quote . }}
  {{- end }}
{{- end }}

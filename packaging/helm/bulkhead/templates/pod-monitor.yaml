{{- if .Values.metrics.podMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "bulkhead.metadata" . | nindent 2 }}
    {{- with .Values.metrics.podMonitor.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels:
      {{- include "bulkhead.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: metrics
{{- end }}

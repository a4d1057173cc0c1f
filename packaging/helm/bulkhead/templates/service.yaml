apiVersion: v1
kind: Service
metadata:
  {{- include "bulkhead.metadata" . | nindent 2 }}
  {{- with .Values.service.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "bulkhead.selector" . | nindent 4 }}
  ports:
    - name: http
      port: {{ .Values.service.port }}
      targetPort: http
      appProtocol: {{ empty .Values.tls.existingSecret | ternary "http" "https" }}

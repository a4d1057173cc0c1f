{{- define "bulkhead.name" -}}
{{ ternary .Release.Name (printf "%s-bulkhead" .Release.Name) (contains "bulkhead" .Release.Name) | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "bulkhead.selector" -}}
app.kubernetes.io/name: bulkhead
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "bulkhead.metadata" -}}
name: {{ include "bulkhead.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "bulkhead.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "bulkhead.mostReplicas" -}}
{{ ternary .Values.autoscaling.maxReplicas .Values.replicas .Values.autoscaling.enabled }}
{{- end }}

{{/* One value of the policy, or nothing. Takes the root and the path of keys. */}}
{{- define "bulkhead.policyValue" -}}
{{- $value := fromToml (first .).Values.policy }}
{{- range rest . }}{{ $value = kindIs "map" $value | ternary $value dict | pluck . | first }}{{ end }}
{{- if not (kindIs "invalid" $value) }}{{ $value }}{{ end }}
{{- end }}

{{- define "bulkhead.drainSeconds" -}}
{{- if .Values.existingConfigMap.name }}{{ int .Values.existingConfigMap.drainSeconds }}
{{- else }}{{ include "bulkhead.policyValue" (list . "serve" "limits" "drain_seconds") | default "30" }}
{{- end }}
{{- end }}

{{- define "bulkhead.url" -}}
{{- $named := .Values.url | default (include "bulkhead.policyValue" (list . "serve" "url")) }}
{{- if $named }}{{ trimSuffix "/" $named }}
{{- else if .Values.ingress.enabled }}https://{{ .Values.ingress.host }}
{{- else }}http{{ if .Values.tls.existingSecret }}s{{ end }}://{{ include "bulkhead.name" . }}.{{ .Release.Namespace }}.svc:{{ .Values.service.port }}
{{- end }}
{{- end }}

{{/* What the two containers have in common, so that the first one's check holds for the second. */}}
{{- define "bulkhead.container" -}}
{{- $image := .Values.image -}}
image: {{ printf "%s%s" $image.repository (empty $image.digest | ternary (printf ":%s" ($image.tag | default .Chart.AppVersion)) (printf "@%s" $image.digest)) | quote }}
imagePullPolicy: {{ $image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  privileged: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
  {{- if eq .Values.sandbox.procMount "Unmasked" }}
  procMount: Unmasked
  {{- end }}
resources: {{ toJson .Values.resources }}
volumeMounts:
  - { name: home, mountPath: /var/lib/bulkhead }
  - { name: tmp, mountPath: /tmp }
  - { name: policy, mountPath: /run/bulkhead/policy, readOnly: true }
  {{- if or .Values.managedPolicy .Values.existingConfigMap.managedPolicy }}
  {{- /* One file, since a ConfigMap's folder has a mode that lets anyone write. */}}
  - { name: policy, mountPath: /etc/bulkhead/policy.toml, subPath: managed.toml, readOnly: true }
  {{- end }}
  {{- range list "state" "token" "tls" }}
  {{- if (get $.Values .).existingSecret }}
  - { name: {{ . }}, mountPath: /run/bulkhead/{{ . }}, readOnly: true }
  {{- end }}
  {{- end }}
  {{- range .Values.volumeMounts }}
  - {{ toJson . }}
  {{- end }}
{{- end }}

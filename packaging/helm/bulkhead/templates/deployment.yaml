{{- include "bulkhead.checks" . }}
{{- $v := .Values }}
{{- $shared := $v.state.existingSecret }}
{{- $v6 := eq $v.ipFamily "IPv6" }}
{{- $any := ternary "[::]" "0.0.0.0" $v6 }}
{{- $tls := or $v.tls.existingSecret (include "bulkhead.policyValue" (list . "serve" "tls_key")) }}
{{- $scheme := empty $tls | ternary "HTTP" "HTTPS" }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "bulkhead.metadata" . | nindent 2 }}
spec:
  {{- if not $v.autoscaling.enabled }}
  replicas: {{ $v.replicas }}
  {{- end }}
  strategy:
    {{- if $shared }}
    type: RollingUpdate
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
    {{- else }}
    {{- /* Two pods with local state must not serve at once. */}}
    type: Recreate
    {{- end }}
  selector:
    matchLabels:
      {{- include "bulkhead.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "bulkhead.selector" . | nindent 8 }}
        {{- with $v.podLabels }}{{ toYaml . | nindent 8 }}{{ end }}
      annotations:
        checksum/policy: {{ list $v.policy $v.lock $v.managedPolicy | toJson | sha256sum }}
        kubectl.kubernetes.io/default-container: bulkhead
        {{- with $v.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      automountServiceAccountToken: false
      {{- /* A Service called bulkhead-state would set variables that look like bulkhead's own. */}}
      enableServiceLinks: false
      {{- if not $v.sandbox.hostUsers }}
      hostUsers: false
      {{- end }}
      {{- /* After the drain, serve stops its sandboxes and sends the last records. */}}
      terminationGracePeriodSeconds: {{ add $v.preStopSeconds (include "bulkhead.drainSeconds" .) 15 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        {{- /* Otherwise each start would open the private files of a lasting volume to the group. */}}
        fsGroupChangePolicy: OnRootMismatch
        {{- if eq $v.sandbox.isolation "landlock" }}
        seccompProfile: { type: RuntimeDefault }
        {{- else }}
        seccompProfile: { type: Localhost, localhostProfile: {{ quote $v.sandbox.seccompProfile }} }
        {{- end }}
        {{- with $v.sandbox.appArmorProfile }}
        appArmorProfile: { type: Localhost, localhostProfile: {{ quote . }} }
        {{- end }}
      initContainers:
        - name: prepare
          command: [sh, -c, {{ .Files.Get "prepare.sh" | quote }}, prepare.sh, {{ $v.sandbox.isolation }}]
          {{- include "bulkhead.container" . | nindent 10 }}
      containers:
        - name: bulkhead
          args:
            - serve
            - --listen={{ $any }}:8808
            {{- /* A policy that the chart cannot read may name the URL itself. */}}
            {{- if or $v.url $v.ingress.enabled $v.policy }}
            - {{ printf "--url=%s" (include "bulkhead.url" .) | quote }}
            {{- end }}
            {{- if $v.token.existingSecret }}
            - --token-file=/run/bulkhead/token/token
            {{- end }}
            {{- if $v.tls.existingSecret }}
            - --tls-certificate=/run/bulkhead/tls/tls.crt
            - --tls-key=/run/bulkhead/tls/tls.key
            {{- end }}
            {{- if $v.metrics.enabled }}
            - --metrics={{ $any }}:9464
            {{- end }}
          {{- /* The state is named in variables, so that a command under `kubectl exec` uses it too. */}}
          env:
            - { name: POD_NAME, valueFrom: { fieldRef: { fieldPath: metadata.name } } }
            - { name: POD_IP, valueFrom: { fieldRef: { fieldPath: status.podIP } } }
            - { name: NODE_NAME, valueFrom: { fieldRef: { fieldPath: spec.nodeName } } }
            {{- $given := dict }}
            {{- range $v.env }}{{ $_ := set $given .name true }}{{ end }}
            {{- if not $given.OTEL_RESOURCE_ATTRIBUTES }}
            - name: OTEL_RESOURCE_ATTRIBUTES
              value: k8s.namespace.name={{ .Release.Namespace }},k8s.pod.name=$(POD_NAME),k8s.node.name=$(NODE_NAME)
            {{- end }}
            {{- if $shared }}
            - name: BULKHEAD_STATE
              valueFrom:
                secretKeyRef: { name: {{ quote $shared }}, key: {{ quote $v.state.urlKey }} }
            - { name: BULKHEAD_STATE_KEY_FILE, value: /run/bulkhead/state/key }
            - { name: BULKHEAD_LINK, value: "{{ ternary "[$(POD_IP)]" "$(POD_IP)" $v6 }}:8809" }
            {{- end }}
            {{- range $v.env }}
            - {{ toJson . }}
            {{- end }}
          {{- with $v.envFrom }}
          envFrom: {{ toJson . }}
          {{- end }}
          ports:
            - { name: http, containerPort: 8808 }
            {{- if $shared }}
            - { name: link, containerPort: 8809 }
            {{- end }}
            {{- if $v.metrics.enabled }}
            - { name: metrics, containerPort: 9464 }
            {{- end }}
          {{- /* Only readiness waits for the database: a restart would not bring it back. */}}
          startupProbe:
            httpGet: { path: /healthz, port: http, scheme: {{ $scheme }} }
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 120
          livenessProbe:
            httpGet: { path: /healthz, port: http, scheme: {{ $scheme }} }
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: http, scheme: {{ $scheme }} }
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 3
          lifecycle:
            preStop:
              sleep: { seconds: {{ $v.preStopSeconds }} }
          {{- include "bulkhead.container" . | nindent 10 }}
      volumes:
        - name: home
          {{- if $v.persistence.existingClaim }}
          persistentVolumeClaim: { claimName: {{ quote $v.persistence.existingClaim }} }
          {{- else }}
          emptyDir: { sizeLimit: {{ quote $v.homeSizeLimit }} }
          {{- end }}
        - name: tmp
          emptyDir: { sizeLimit: 1Gi }
        - name: policy
          configMap:
            name: {{ $v.existingConfigMap.name | default (include "bulkhead.name" .) | quote }}
            defaultMode: 0444
        {{- if $shared }}
        - name: state
          secret:
            secretName: {{ quote $shared }}
            defaultMode: 0440
            items: [{ key: {{ quote $v.state.keyKey }}, path: key }]
        {{- end }}
        {{- with $v.token.existingSecret }}
        - name: token
          secret:
            secretName: {{ quote . }}
            defaultMode: 0440
            items: [{ key: {{ quote $v.token.key }}, path: token }]
        {{- end }}
        {{- with $v.tls.existingSecret }}
        - name: tls
          secret:
            secretName: {{ quote . }}
            defaultMode: 0440
        {{- end }}
        {{- range $v.volumes }}
        - {{ toJson . }}
        {{- end }}
      topologySpreadConstraints:
        {{- range $v.topologySpreadConstraints }}
        - {{ toJson . }}
        {{- else }}
        {{- range list "topology.kubernetes.io/zone" "kubernetes.io/hostname" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "bulkhead.selector" $ | nindent 14 }}
        {{- end }}
        {{- end }}
      {{- range $key := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" "runtimeClassName" }}
      {{- with get $v $key }}
      {{ $key }}: {{ toJson . }}
      {{- end }}
      {{- end }}

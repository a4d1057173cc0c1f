# docs/kubernetes.md is the guide.

image:
  # Your registry's copy of bulkhead's image, or of one that adds your servers to it. Required.
  repository: ""
  # The chart's appVersion if empty. A digest wins over a tag.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# More than one needs `state`, and `token` or an [auth] issuer in the policy.
replicas: 1

# The text of each file, as from --set-file policy=policy.toml. A change restarts the pods.
policy: ""
lock: ""
managedPolicy: ""
# Or a ConfigMap of your own.
existingConfigMap:
  # It has the key policy.toml, and perhaps policy.lock.
  name: ""
  # Whether it also has managed.toml.
  managedPolicy: false
  # The chart cannot read that policy, so repeat its serve.limits.drain_seconds here.
  drainSeconds: 30

# The origin that clients use. If empty: the policy's serve.url, or else the Ingress's, or else the Service's.
url: ""

# What replicas share. Without it there is one replica, which keeps its state in `persistence`.
state:
  # A Secret with a postgresql:// URL and a key of at least 32 random characters.
  existingSecret: ""
  urlKey: url
  keyKey: key

# A Secret with the one bearer token of all clients, for a policy with no [auth] issuer.
token:
  existingSecret: ""
  key: token

# A kubernetes.io/tls Secret, for TLS up to the pod.
tls:
  existingSecret: ""

# A claim for one replica's home: pins, secrets, the journal and servers' homes. Otherwise that is an emptyDir.
persistence:
  existingClaim: ""
homeSizeLimit: 10Gi

sandbox:
  # "landlock" is for a policy whose entries are all `url` or isolation = "landlock". It runs under the runtime's
  # default seccomp profile, so nodes need nothing installed.
  isolation: namespaces
  # node/seccomp.json, below the kubelet's seccomp folder on each node.
  seccompProfile: bulkhead.json
  # On nodes with AppArmor, load node/apparmor and set this to bulkhead-container.
  appArmorProfile: ""
  # Puts the pod in a user namespace. Nodes need Linux 6.3 and containerd 2.0 or CRI-O 1.25.
  hostUsers: true
  # Unmasked gives each sandbox a /proc/self. It needs hostUsers: false, and the restricted level refuses it.
  procMount: Default

service:
  type: ClusterIP
  port: 8808
  annotations: {}
# The family of the pods' first address.
ipFamily: IPv4

ingress:
  enabled: false
  className: ""
  host: ""
  # A kubernetes.io/tls Secret, or empty for the controller's own certificate.
  tlsSecret: ""
  annotations: {}

metrics:
  enabled: false
  # A PodMonitor for the Prometheus Operator.
  podMonitor:
    enabled: false
    labels: {}

autoscaling:
  enabled: false
  minReplicas: 3
  maxReplicas: 10
  targetCPUUtilizationPercentage: 70

podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

networkPolicy:
  enabled: true
  # Who may connect, as NetworkPolicy peers. With no clients listed anyone may, and with no scrapers nobody.
  clients: []
  scrapers: []
  # Where the pods may connect, each as one egress rule. All else is refused.
  dns:
    to:
      - namespaceSelector:
          matchLabels:
            kubernetes.io/metadata.name: kube-system
    ports:
      - { port: 53, protocol: UDP }
      - { port: 53, protocol: TCP }
  # `to` is required with `state`.
  database:
    to: []
    ports:
      - port: 5432
  # `to` is required with an [auth] issuer.
  issuer:
    to: []
    ports:
      - port: 443
  # More rules: for `url` entries, servers' `hosts`, registries, a proxy and the journal's collector.
  egress: []

# All sandboxes of a replica count towards its memory.
resources:
  requests:
    cpu: 500m
    memory: 1Gi
  limits:
    memory: 4Gi

# Seconds for which a pod that is being deleted goes on serving, while balancers learn of it.
preStopSeconds: 5

# For the policy's env: and file: secrets, a proxy, or a private CA.
env: []
envFrom: []
volumes: []
volumeMounts: []

podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
runtimeClassName: ""
# If empty, replicas are spread over zones and nodes where that is possible.
topologySpreadConstraints: []

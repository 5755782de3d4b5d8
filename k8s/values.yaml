# docs/deployment.md explains the choices. An unknown key is an error.

image:
  repository: moorage  # Build it from the Dockerfile, and push it where your nodes can pull it.
  tag: ""  # The chart's appVersion by default.
  digest: ""  # Such as sha256:0123... With one, the tag is only a label.
  pullPolicy: IfNotPresent
  pullSecrets: []  # Names.

# Moorage's settings, as in docs/reference.md. kube-system and Moorage's own pods are always exempt.
config: {}
logLevel: info

crds:
  enabled: true  # Install and upgrade them with the release. They stay when it is uninstalled.

# The chart's own certificates are made in the cluster, and renewed there after two thirds of their life.
certificates:
  days: 3650  # Long, since a scheduler that is wired in by hand has a copy that nothing renews.

# A Secret with the keys worker-secret, redis-password and console-token. By default one is made in the cluster.
existingSecret: ""

# Placement through scheduling gates, for policies with enforceAt: Admission. It needs no change to any
# scheduler, and runs the service that `webhook` below describes. See docs/gates.md.
gates:
  enabled: false

# The gateway, and the filter and prioritize workers. A cluster that uses gates alone can do without them.
extender:
  enabled: true

# Three ways to wire the extender in. With none of them, it runs and no scheduler calls it.

staticPod:
  enabled: false
  ignorable: false  # true lets pods pass every limit while Moorage is down, and needs no relay.
  relayPort: 8716  # On the loopback of each control-plane node.
  weight: 1
  watchdog: true  # Wires Moorage in again after `kubeadm upgrade`, and takes it out once the release is gone.
  replaceOpenLocal: false
  kubernetesDir: /etc/kubernetes
  extraHostPaths: []  # The directory of a scheduler's existing --config, if it is outside kubernetesDir.
  kubernetesVersion: ""  # Only if the scheduler's image has no version as its tag.
  timeout: 2m  # For the gateway, for the new relay and scheduler, and for a rollback.

secondScheduler:
  enabled: false
  name: moorage  # The schedulerName that pods ask for.
  ignorable: false
  weight: 1
  sampling: true
  replicas: 2
  resources:
    requests: {cpu: 100m, memory: 256Mi}

volcano:
  enabled: false
  ignorable: false
  replace: false  # Take the place of another extender.
  ifManaged: skip  # If Helm, Argo CD or Flux owns the ConfigMap: skip it, fail, or edit it anyway.
  version: ""  # Such as "1.9". By default it is read from the image tag of Volcano's scheduler.
  namespace: volcano-system
  configMap: volcano-scheduler-configmap
  key: volcano-scheduler.conf

# A kube-scheduler with no extender, pinned to each control-plane node, that places only Moorage's own pods.
# It is for a default scheduler that is wired in by hand and has no relay.
bootstrapScheduler:
  enabled: false
  resources:
    requests: {cpu: 50m, memory: 128Mi}

# For both schedulers above, with its tag. By default, the image of the cluster's own kube-scheduler pods.
schedulerImage: ""
# By default, the nodes that have a control-plane role when Helm runs.
controlPlaneNodes: []

gateway:
  replicas: 2
  resources:
    requests: {cpu: 250m, memory: 128Mi}
    limits: {memory: 1Gi}
  clusterIP: ""  # A fixed address, for a scheduler that is wired in by hand.
  url: ""  # Where kube-schedulers reach the gateway, if not through its Service.
  # A Secret with the keys volcano-secret and metrics-token. By default one is made in the cluster.
  existingTokenSecret: ""
  tls:
    enabled: true  # HTTPS with client certificates. Volcano and open-local's driver have ports of their own.
    # Both or neither, each with tls.crt, tls.key and the other side's authority as ca.crt.
    existingSecret: ""
    existingClientSecret: ""

# These five, and the console, keep the cluster's state in memory.
filter:
  replicas: 2
  resources: &stateful
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 2Gi}
prioritize:
  replicas: 2  # With 0, policies filter and do not score.
  resources: *stateful
queuePolicy:
  replicas: 2  # Only QueuePolicies need any.
  resources: *stateful
watcher:
  replicas: 2
  resources: *stateful
controller:
  replicas: 2
  resources: *stateful

console:
  enabled: true
  replicas: 1
  resources: *stateful

agent:
  enabled: false
  kubeletDir: /var/lib/kubelet
  extraArgs: []  # See docs/numa.md.
  nodeSelector: {kubernetes.io/os: linux}
  tolerations: [{operator: Exists}]
  resources:
    requests: {cpu: 20m, memory: 128Mi}
    limits: {memory: 256Mi}

webhook:
  enabled: false  # For overcommit. Read docs/overcommit.md before turning it on, and before turning it off.
  replicas: 2
  existingSecret: ""  # With tls.crt, tls.key and ca.crt. By default one is made in the cluster.
  annotations: {}  # On the MutatingWebhookConfiguration, such as cert-manager.io/inject-ca-from.
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 512Mi}

redis:
  # Empty runs the bundled Redis. Otherwise redis://HOST:PORT or redis+sentinel://HOST:PORT,HOST:PORT/NAME,
  # with rediss for TLS, and with no password: that is the key redis-password of passwordSecret.
  url: ""
  passwordSecret: ""  # existingSecret by default. It may also have a sentinel-password.
  tls:
    enabled: false  # For the bundled Redis.
    existingSecret: ""  # With ca.crt. The bundled Redis also takes tls.crt and tls.key from it.
    clientCertificate: false  # Show the Secret's tls.crt to an external Redis.
  image: redis:8-alpine
  maxMemory: 768mb
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 1Gi}

# A Service under the name and port that open-local's CSI driver calls.
openLocal:
  enabled: false
  namespace: kube-system  # The driver's.
  clusterDomain: cluster.local

networkPolicy:
  enabled: true
  # Peers, as in a NetworkPolicy's `from`, beyond those that the chart knows of.
  gatewayFrom: []
  consoleFrom: []
  # Let in only with serviceMonitor.enabled.
  monitoringFrom:
    - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}
      podSelector: {matchLabels: {app.kubernetes.io/name: prometheus}}

serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}

# For every pod but the agent's and those pinned to a node.
pods:
  annotations: {}
  labels: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}  # By default, replicas prefer different nodes and zones.
  schedulerName: ""
  priorityClassName: ""  # By default the chart's own, with the highest value that a user may give.
  drainSeconds: 5
  # Gateways find workers by DNS, so a rollout must be slower than the DNS cache (30 s under kubeadm).
  workerMinReadySeconds: 35

image:
  repository: gleaner
  # Empty means the chart's appVersion. A digest wins over a tag.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# What the agent may touch on its node:
#   full       cgroups, and the container runtime's socket
#   no-socket  cgroups only
#   read-only  nothing: it observes, as a user other than root, and writes nothing to the cluster
profile: full

# Lets each agent set its own Node's label and extended resource. It comes with the
# ValidatingAdmissionPolicy that confines it to those, and so needs Kubernetes 1.30.
nodeWrites: true
# With nodeWrites, `helm uninstall` first runs a Job that stops the agents, so that they can clean their Nodes.
uninstallHook: true
# Lets the agent create Events.
events: true

# Places pods with the BE label on reclaimed CPU and memory, in namespaces labelled gleaner.dev/reclaim=true.
# It installs the rewrite of their requests, and switches both offers on. Name those namespaces in
# config.eviction.namespaces too, so that their pods can be moved when services need the room back.
placement:
  enabled: false

# The agent's config file: any key of docs/configuration.md. A change restarts no pod.
# Each of eviction.namespaces must exist, and gets a Role that allows evictions there.
config:
  mode: enforce
  bestEffort:
    selectors: []
    namespaces: []
    priorityClasses: []
    qosBestEffort: false
    excludeNamespaces: [kube-system]
    excludeSelectors: [spark-role=driver]
  cpu:
    interval: 1s
    targetUtilization: auto
    minQuota: 5%
    maxQuota: 95%
    period: 100ms
    admissionDelay: 5s
    idlePriority: true
    mixedGuard: true
  # These defaults are not written out: during an upgrade, agents that do not know a key would refuse the file.
  # memory: {protect: true, headroom: auto}
  # disk: {protect: true, cachedWrites: false, removableDisks: false, device: "", maxReadIOPS: auto, maxWriteIOPS: auto}
  slo:
    namespaces: []
  cluster:
    nodeLabel: true
    batchCPU: false
    # batchMemory: false
    events: true
  eviction:
    namespaces: []
  stats:
    containerInterval: 10s
    hpContainers: false
    podMetrics: false

influx:
  # An optional Secret with the keys url, org, bucket and token.
  secretName: gleaner-influx
  # Each of these wins over the Secret's key, unless it is empty. The token belongs in the Secret.
  url: ""
  org: ""
  bucket: ""
promql:
  # A Secret with the bearer token for config.promql.url. It sets config.promql.tokenFile.
  tokenSecret: {name: "", key: token}

# For the Prometheus Operator. labels are those by which your Prometheus selects such objects.
podMonitor: {enabled: false, labels: {}}
prometheusRule: {enabled: false, labels: {}}
# A ConfigMap for Grafana's sidecar. It has the label grafana_dashboard: "1", and these.
dashboards: {enabled: false, labels: {}}

# The host's directory that holds the runtime's socket. MicroK8s: /var/snap/microk8s/common/run.
runtimeDir: /run

# Lets only these peers reach the agent's port. With none, nothing does but its node and port-forward.
networkPolicy:
  enabled: false
  from: []
  # Egress rules. With none, egress is not limited.
  egress: []

priorityClassName: system-node-critical
# GKE admits pods of a critical priority class only to a namespace with a quota for them.
resourceQuota:
  enabled: false
  pods: 20000

# Renders the Namespace too, for `helm template`. `helm install` needs it to exist already.
createNamespace: false

# 48Mi is just above the most seen at 250 pods, and 192Mi leaves room for a full InfluxDB queue. The agent uses
# about 2m, but the request is also its weight: with 25m, on a full node, it came up to a second late for a kill.
resources:
  requests: {cpu: 100m, memory: 48Mi}
  limits: {memory: 192Mi}
nodeSelector:
  kubernetes.io/os: linux
tolerations:
  - operator: Exists
affinity: {}
# As in a DaemonSet. Empty means a rolling update with a maxSurge of 10%, which leaves no node without an agent.
# Give one of rollingUpdate.maxSurge and rollingUpdate.maxUnavailable, and the other follows.
updateStrategy: {}
# On every object and pod, and in no selector.
commonLabels: {}
podLabels: {}
podAnnotations:
  prometheus.io/scrape: "true"
  prometheus.io/port: "9753"
extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

# The default values of the first release, which `helm upgrade --reuse-values` puts in place of the chart's own.
image:
  repository: gleaner
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []
profile: full
nodeWrites: true
uninstallHook: true
events: true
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
  slo:
    namespaces: []
  cluster:
    nodeLabel: true
    batchCPU: false
    events: true
  eviction:
    namespaces: []
  stats:
    containerInterval: 10s
    hpContainers: false
    podMetrics: false
influx:
  secretName: gleaner-influx
promql:
  tokenSecret: {name: "", key: token}
runtimeDir: /run
networkPolicy:
  enabled: false
  from: []
  egress: []
priorityClassName: system-node-critical
resourceQuota:
  enabled: false
  pods: 20000
createNamespace: false
resources:
  requests: {cpu: 25m, memory: 48Mi}
  limits: {memory: 192Mi}
nodeSelector:
  kubernetes.io/os: linux
tolerations:
  - operator: Exists
affinity: {}
podLabels: {}
podAnnotations:
  prometheus.io/scrape: "true"
  prometheus.io/port: "9753"
extraArgs: []
extraEnv: []

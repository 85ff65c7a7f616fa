mode: suppress
bestEffort:
  selectors: ["tier in (batch,ci)"]
  namespaces: ["ci"]
  priorityClasses: ["low"]
  qosBestEffort: true
  excludeNamespaces: ["ops"]
  excludeSelectors: ["role=driver"]
cpu:
  interval: 2s
  targetUtilization: 90%
  growBelow: 80%
  minQuota: 100m
  maxQuota: 50%
  period: 50ms
  admissionDelay: 10s
  idlePriority: false
  mixedGuard: false
slo:
  namespaces: ["shop"]
  interval: 2s
  timeout: 3s
promql:
  url: "http://prometheus.monitoring:9090"
  query: "latency{node=\"$node\"}"
  target: 50ms
  interval: 30s
  tokenFile: "/etc/token"
  clusterWide: true
feedback:
  growAbove: 0.4
  shrinkBelow: 0.1
  resetBelow: -0.2
  disableBelow: -1
  hysteresis: 0.05
  growthRatio: 0.25
  shrinkRatio: 2
  maxPressure: off
cluster:
  nodeLabel: false
  batchCPU: true
  events: false
eviction:
  namespaces: ["ci"]
  afterViolation: 30s
  afterStarvation: 5m0s
  cooldown: 1m0s
stats:
  containerInterval: 30s
  hpContainers: true
  podMetrics: true

mode: enforce
bestEffort:
  selectors: []
  namespaces: []
  priorityClasses: []
  qosBestEffort: false
  excludeNamespaces: ["kube-system"]
  excludeSelectors: ["spark-role=driver"]
cpu:
  interval: 1s
  targetUtilization: auto
  growBelow: auto
  minQuota: 5%
  maxQuota: 95%
  period: 100ms
  admissionDelay: 5s
  idlePriority: true
  mixedGuard: true
memory:
  protect: false
  headroom: 10%
disk:
  protect: false
  cachedWrites: false
  removableDisks: false
  device: ""
  maxReadIOPS: auto
  maxWriteIOPS: auto
slo:
  namespaces: []
  interval: 1s
  timeout: 2s
promql:
  url: ""
  query: ""
  target: 0s
  interval: 15s
  tokenFile: ""
  clusterWide: false
feedback:
  growAbove: 0.3
  shrinkBelow: 0.2
  resetBelow: -0.1
  disableBelow: -0.5
  hysteresis: 0.02
  growthRatio: 0.5
  shrinkRatio: 1
  maxPressure: 25%
cluster:
  nodeLabel: true
  batchCPU: false
  batchMemory: false
  events: true
eviction:
  namespaces: []
  afterViolation: 1m0s
  afterStarvation: 10m0s
  cooldown: 2m0s
stats:
  containerInterval: 10s
  hpContainers: false
  podMetrics: false

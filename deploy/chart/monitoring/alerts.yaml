# Prometheus alert rules for Gleaner. They expect the job "gleaner", and the node's name in the label "node".
groups:
  - name: gleaner
    rules:
      - alert: GleanerDown
        expr: max by (node) (up{job="gleaner"}) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The agent on {{ $labels.node }} does not answer."
          description: "Its BE pods keep their last quotas, and new ones are not held back. Read the agent's log."
      - alert: GleanerMissing
        expr: absent(up{job="gleaner"})
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Prometheus finds no agent."
          description: "Check the DaemonSet, and that the scrape job is named gleaner."
      - alert: GleanerNotActing
        expr: >-
          max by (node) (gleaner_active) == 0
          or max by (node) (changes(gleaner_ticks_total[5m])) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The agent on {{ $labels.node }} runs, but does not act."
          description: "It waits for the API server or for another agent, or its loop is stuck. Read its log."
      - alert: GleanerPodsNotEnforced
        expr: max by (node) (gleaner_be_pods{condition="not_enforced"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "BE pods on {{ $labels.node }} are not held back."
          description: "gleaner status names them, and says why."
      - alert: GleanerRuntimeDown
        # An agent that was installed without the runtime's socket makes no calls.
        expr: max by (node) (gleaner_runtime_up == 0 and gleaner_runtime_errors_total > 0) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The container runtime on {{ $labels.node }} does not answer the agent."
          description: "Run gleaner doctor there."
      - alert: GleanerSLOMissed
        expr: min by (node) (gleaner_slack_ratio{source="slo"}) < 0 unless on (node) gleaner_be_not_the_cause == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A QoS application on {{ $labels.node }} misses its target, and BE work may be why."
          description: "Check in gleaner status that the mode is enforce, and that every BE pod is held back."
      - alert: GleanerSLOMissedWithoutBE
        expr: min by (node) (gleaner_slack_ratio{source="slo"}) < 0 and on (node) gleaner_be_not_the_cause == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A QoS application on {{ $labels.node }} misses its target, and did so with BE work at its minimum too."
          description: "Look at the application, or at its target. BE work gets its CPU back while that does not make the latency worse."
      - alert: GleanerSLOSourceFailing
        expr: max by (node) (gleaner_slo_sources{health="failing"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "A source of latency on {{ $labels.node }} fails."
          description: "Its application is protected by priority and load alone. gleaner status gives the cause."
      - alert: GleanerPodsStarved
        # Relief comes and goes, so the condition does too.
        expr: max by (node) (max_over_time(gleaner_be_pods{condition="starved"}[5m])) > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "BE pods on {{ $labels.node }} have had next to no CPU for an hour."
          description: "Move them, or turn eviction on."
      - alert: GleanerPlacedPodsPending
        # A Pending pod has no node, and so no agent. These figures are those of kube-state-metrics.
        # A pod that a queue holds back by a scheduling gate does not count.
        expr: >-
          count by (namespace) (
          kube_pod_status_unschedulable == 1
          and on (namespace, pod) kube_pod_info{priority_class="gleaner-best-effort", node=""}
          and on (namespace, pod) time() - kube_pod_created > 30 * 60
          unless on (namespace, pod) kube_pod_status_reason{reason="SchedulingGated"} == 1)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Placed pods in {{ $labels.namespace }} have waited for a node for over half an hour."
          description: "gleaner explain shows what a pod asks for, and the largest offer. The label gleaner.dev/reclaim=false takes a pod to ordinary capacity."
      - alert: GleanerKillingForMemory
        expr: sum by (node) (increase(gleaner_memory_kills_total[10m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "BE pods on {{ $labels.node }} have been killed for memory again and again for half an hour."
          description: "A service may be leaking, or a victim restarts on this node. gleaner status names the last victims."
      - alert: GleanerMemoryNotProtected
        expr: max by (node) (gleaner_memory_protected) == 0 unless on (node) gleaner_mode{mode="observe"}
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Services on {{ $labels.node }} can be killed for BE pods' memory."
          description: "The agent cannot measure, confine or kill there. gleaner status says why."
      - alert: GleanerDiskNotProtected
        expr: max by (node) (gleaner_disk_protected) == 0 unless on (node) gleaner_mode{mode="observe"}
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Services on {{ $labels.node }} can wait behind BE pods for a disk."
          description: "The agent cannot measure or bound disk use there. gleaner status says why."
      - alert: GleanerConfigRefused
        expr: count(gleaner_config_valid == 0) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Agents refuse their config file."
          description: "They go by the last good one, or only observe if their node has none. gleaner config check gives the cause."
      - alert: GleanerAPIWritesFailing
        expr: sum by (node) (increase(gleaner_api_write_errors_total[10m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The agent on {{ $labels.node }} cannot write to the API server."
          description: "The node's label and offers may be stale. Run gleaner doctor there."
      - alert: GleanerStatsDropped
        expr: count(increase(gleaner_influx_dropped_points_total[10m]) > 0) > 0
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "Agents drop points that are meant for InfluxDB."
          description: "InfluxDB is away, or refuses them. The agents' logs say which."

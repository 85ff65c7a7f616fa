# For promtool. Each alert is quiet just before it is due, and then fires for the bad nodes alone.
rule_files: [../../../deploy/monitoring/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: GleanerDown
    interval: 1m
    input_series:
      - {series: 'up{job="gleaner",node="bad"}', values: 0x90}
      - {series: 'up{job="gleaner",node="replaced",pod="old"}', values: 0x90}
      - {series: 'up{job="gleaner",node="replaced",pod="new"}', values: 1x90}
      - {series: 'up{job="other",node="fine"}', values: 0x90}
    alert_rule_test:
      - {alertname: GleanerDown, eval_time: 4m}
    promql_expr_test:
      - expr: count by (node) (ALERTS{alertname="GleanerDown",alertstate="firing"})
        eval_time: 5m
        exp_samples: [{labels: '{node="bad"}', value: 1}]
  - name: GleanerMissing
    interval: 1m
    input_series:
      - {series: 'up{job="other"}', values: 1x90}
    alert_rule_test:
      - {alertname: GleanerMissing, eval_time: 14m}
    promql_expr_test:
      - expr: count by (node) (ALERTS{alertname="GleanerMissing",alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{}', value: 1}]
  - name: GleanerNotActing
    interval: 1m
    input_series:
      - {series: 'gleaner_active{node="waiting"}', values: 0x90}
      - {series: 'gleaner_active{node="stuck"}', values: 1x90}
      - {series: 'gleaner_ticks_total{node="stuck"}', values: 7x90}
      - {series: 'gleaner_active{node="fine"}', values: 1x90}
      - {series: 'gleaner_ticks_total{node="fine"}', values: 0+60x90}
    alert_rule_test:
      - {alertname: GleanerNotActing, eval_time: 9m}
    promql_expr_test:
      - expr: count by (node) (ALERTS{alertname="GleanerNotActing",alertstate="firing"})
        eval_time: 10m
        exp_samples: [{labels: '{node="waiting"}', value: 1}, {labels: '{node="stuck"}', value: 1}]
  - name: GleanerPodsNotEnforced
    interval: 1m
    input_series:
      - {series: 'gleaner_be_pods{node="bad",condition="not_enforced"}', values: 1x90}
      - {series: 'gleaner_be_pods{node="fine",condition="not_enforced"}', values: 0x90}
      - {series: 'gleaner_be_pods{node="fine",condition="held"}', values: 3x90}
    alert_rule_test:
      - {alertname: GleanerPodsNotEnforced, eval_time: 9m}
    promql_expr_test:
      - expr: count by (node) (ALERTS{alertname="GleanerPodsNotEnforced",alertstate="firing"})
        eval_time: 10m
        exp_samples: [{labels: '{node="bad"}', value: 1}]
  - name: GleanerRuntimeDown
    interval: 1m
    input_series:
      - {series: 'gleaner_runtime_up{node="bad"}', values: 0x90}
      - {series: 'gleaner_runtime_errors_total{node="bad"}', values: 1+1x90}
      - {series: 'gleaner_runtime_up{node="no-socket"}', values: 0x90}
      - {series: 'gleaner_runtime_errors_total{node="no-socket"}', values: 0x90}
      - {series: 'gleaner_runtime_up{node="recovered"}', values: 1x90}
      - {series: 'gleaner_runtime_errors_total{node="recovered"}', values: 4x90}
    alert_rule_test:
      - {alertname: GleanerRuntimeDown, eval_time: 9m}
    promql_expr_test:
      - expr: count by (node) (ALERTS{alertname="GleanerRuntimeDown",alertstate="firing"})
        eval_time: 10m
        exp_samples: [{labels: '{node="bad"}', value: 1}]
  - name: GleanerSLOMissed
    interval: 1m
    input_series:
      - {series: 'gleaner_slack_ratio{node="be",source="slo"}', values: -0.2x90}
      - {series: 'gleaner_be_not_the_cause{node="be"}', values: 0x90}
      - {series: 'gleaner_slack_ratio{node="app",source="slo"}', values: -0.2x90}
      - {series: 'gleaner_be_not_the_cause{node="app"}', values: 1x90}
      - {series: 'gleaner_slack_ratio{node="fine",source="slo"}', values: 0.1x90}
      - {series: 'gleaner_slack_ratio{node="hint",source="pressure"}', values: -1x90}
    alert_rule_test:
      - {alertname: GleanerSLOMissed, eval_time: 4m}
    promql_expr_test:
      - expr: count by (node) (ALERTS{alertname="GleanerSLOMissed",alertstate="firing"})
        eval_time: 5m
        exp_samples: [{labels: '{node="be"}', value: 1}]
  - name: GleanerSLOMissedWithoutBE
    interval: 1m
    input_series:
      - {series: 'gleaner_slack_ratio{node="be",source="slo"}', values: -0.2x90}
      - {series: 'gleaner_be_not_the_cause{node="be"}', values: 0x90}
      - {series: 'gleaner_slack_ratio{node="app",source="slo"}', values: -0.2x90}
      - {series: 'gleaner_be_not_the_cause{node="app"}', values: 1x90}
      - {series: 'gleaner_slack_ratio{node="fine",source="slo"}', values: 0.1x90}
      - {series: 'gleaner_slack_ratio{node="hint",source="pressure"}', values: -1x90}
    alert_rule_test:
      - {alertname: GleanerSLOMissedWithoutBE, eval_time: 4m}
    promql_expr_test:
      - expr: count by (node) (ALERTS{alertname="GleanerSLOMissedWithoutBE",alertstate="firing"})
        eval_time: 5m
        exp_samples: [{labels: '{node="app"}', value: 1}]
  - name: GleanerSLOSourceFailing
    interval: 1m
    input_series:
      - {series: 'gleaner_slo_sources{node="bad",health="failing"}', values: 1x90}
      - {series: 'gleaner_slo_sources{node="quiet",health="failing"}', values: 0x90}
      - {series: 'gleaner_slo_sources{node="quiet",health="waiting"}', values: 1x90}
    alert_rule_test:
      - {alertname: GleanerSLOSourceFailing, eval_time: 9m}
    promql_expr_test:
      - expr: count by (node) (ALERTS{alertname="GleanerSLOSourceFailing",alertstate="firing"})
        eval_time: 10m
        exp_samples: [{labels: '{node="bad"}', value: 1}]
  - name: GleanerPodsStarved
    interval: 1m
    input_series:
      - {series: 'gleaner_be_pods{node="bad",condition="starved"}', values: 1x20 0 0 1x70}
      - {series: 'gleaner_be_pods{node="briefly",condition="starved"}', values: 1x20 0x70}
    alert_rule_test:
      - {alertname: GleanerPodsStarved, eval_time: 59m}
    promql_expr_test:
      - expr: count by (node) (ALERTS{alertname="GleanerPodsStarved",alertstate="firing"})
        eval_time: 60m
        exp_samples: [{labels: '{node="bad"}', value: 1}]
  - name: GleanerConfigRefused
    interval: 1m
    input_series:
      - {series: 'gleaner_config_valid{node="a"}', values: 1x10 0x80}
      - {series: 'gleaner_config_valid{node="b"}', values: 1x10 0x80}
    alert_rule_test:
      - {alertname: GleanerConfigRefused, eval_time: 15m}
    promql_expr_test:
      - expr: count by (node) (ALERTS{alertname="GleanerConfigRefused",alertstate="firing"})
        eval_time: 16m
        exp_samples: [{labels: '{}', value: 1}]
  - name: GleanerAPIWritesFailing
    interval: 1m
    input_series:
      - {series: 'gleaner_api_write_errors_total{node="bad"}', values: 0+1x90}
      - {series: 'gleaner_api_write_errors_total{node="once"}', values: 0 1x90}
    alert_rule_test:
      - {alertname: GleanerAPIWritesFailing, eval_time: 30m}
    promql_expr_test:
      - expr: count by (node) (ALERTS{alertname="GleanerAPIWritesFailing",alertstate="firing"})
        eval_time: 31m
        exp_samples: [{labels: '{node="bad"}', value: 1}]
  - name: GleanerStatsDropped
    interval: 1m
    input_series:
      - {series: 'gleaner_influx_dropped_points_total{node="a"}', values: 0x10 100+100x80}
    alert_rule_test:
      - {alertname: GleanerStatsDropped, eval_time: 25m}
    promql_expr_test:
      - expr: count by (node) (ALERTS{alertname="GleanerStatsDropped",alertstate="firing"})
        eval_time: 26m
        exp_samples: [{labels: '{}', value: 1}]
  - name: GleanerPlacedPodsPending
    interval: 1m
    input_series:
      - {series: 'kube_pod_info{namespace="bad",pod="a",node="",priority_class="gleaner-best-effort"}', values: 1x90}
      - {series: 'kube_pod_status_unschedulable{namespace="bad",pod="a"}', values: 1x90}
      - {series: 'kube_pod_created{namespace="bad",pod="a"}', values: 0x90}
      - {series: 'kube_pod_status_reason{namespace="bad",pod="a",reason="SchedulingGated"}', values: 0x90}
      - {series: 'kube_pod_info{namespace="service",pod="a",node="",priority_class="high"}', values: 1x90}
      - {series: 'kube_pod_status_unschedulable{namespace="service",pod="a"}', values: 1x90}
      - {series: 'kube_pod_created{namespace="service",pod="a"}', values: 0x90}
      - {series: 'kube_pod_info{namespace="gated",pod="a",node="",priority_class="gleaner-best-effort"}', values: 1x90}
      - {series: 'kube_pod_status_unschedulable{namespace="gated",pod="a"}', values: 1x90}
      - {series: 'kube_pod_created{namespace="gated",pod="a"}', values: 0x90}
      - {series: 'kube_pod_status_reason{namespace="gated",pod="a",reason="SchedulingGated"}', values: 1x90}
      # This queue is never empty, but it moves.
      - {series: 'kube_pod_info{namespace="moving",pod="a",node="",priority_class="gleaner-best-effort"}', values: 1x20 stale}
      - {series: 'kube_pod_status_unschedulable{namespace="moving",pod="a"}', values: 1x20 stale}
      - {series: 'kube_pod_created{namespace="moving",pod="a"}', values: 0x90}
      - {series: 'kube_pod_info{namespace="moving",pod="b",node="",priority_class="gleaner-best-effort"}', values: _x15 1x75}
      - {series: 'kube_pod_status_unschedulable{namespace="moving",pod="b"}', values: _x15 1x75}
      - {series: 'kube_pod_created{namespace="moving",pod="b"}', values: _x15 900x75}
    alert_rule_test:
      - {alertname: GleanerPlacedPodsPending, eval_time: 35m}
    promql_expr_test:
      - expr: count by (namespace) (ALERTS{alertname="GleanerPlacedPodsPending",alertstate="firing"})
        eval_time: 36m
        exp_samples: [{labels: '{namespace="bad"}', value: 1}]
  - name: GleanerKillingForMemory
    interval: 1m
    input_series:
      - {series: 'gleaner_memory_kills_total{node="bad"}', values: 0+1x90}
      - {series: 'gleaner_memory_kills_total{node="once"}', values: 0 0 20x88}
    alert_rule_test:
      - {alertname: GleanerKillingForMemory, eval_time: 30m}
    promql_expr_test:
      - expr: count by (node) (ALERTS{alertname="GleanerKillingForMemory",alertstate="firing"})
        eval_time: 35m
        exp_samples: [{labels: '{node="bad"}', value: 1}]
  - name: GleanerMemoryNotProtected
    interval: 1m
    input_series:
      - {series: 'gleaner_memory_protected{node="bad"}', values: 0x90}
      - {series: 'gleaner_memory_protected{node="fine"}', values: 1x90}
      - {series: 'gleaner_memory_protected{node="read-only"}', values: 0x90}
      - {series: 'gleaner_mode{node="read-only",mode="observe"}', values: 1x90}
    alert_rule_test:
      - {alertname: GleanerMemoryNotProtected, eval_time: 9m}
    promql_expr_test:
      - expr: count by (node) (ALERTS{alertname="GleanerMemoryNotProtected",alertstate="firing"})
        eval_time: 10m
        exp_samples: [{labels: '{node="bad"}', value: 1}]
  - name: GleanerDiskNotProtected
    interval: 1m
    input_series:
      - {series: 'gleaner_disk_protected{node="bad"}', values: 0x90}
      - {series: 'gleaner_disk_protected{node="fine"}', values: 1x90}
      - {series: 'gleaner_disk_protected{node="read-only"}', values: 0x90}
      - {series: 'gleaner_mode{node="read-only",mode="observe"}', values: 1x90}
    alert_rule_test:
      - {alertname: GleanerDiskNotProtected, eval_time: 9m}
    promql_expr_test:
      - expr: count by (node) (ALERTS{alertname="GleanerDiskNotProtected",alertstate="firing"})
        eval_time: 10m
        exp_samples: [{labels: '{node="bad"}', value: 1}]

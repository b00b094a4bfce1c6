# Cases for promtool; `make check-alerts` runs them. Each has two replicas.
rule_files: [rules.yaml]
tests:
  - name: a healthy fleet raises nothing
    interval: 1m
    input_series:
      - {series: 'ztpflow_build_info{pod="a"}', values: 1+0x90}
      - {series: 'ztpflow_fleet_up{pod="a"}', values: 1+0x90}
      - {series: 'ztpflow_fleet_up{pod="b"}', values: 0+0x90}
      - {series: 'ztpflow_outage{pod="a", part="hub"}', values: 0+0x10 1+0x10 0+0x70}
      - {series: 'ztpflow_outage{pod="a", part="git", repo="r"}', values: 0+0x90}
      - {series: 'ztpflow_outage{pod="a", part="disk"}', values: 0+0x90}
      - {series: 'ztpflow_outage{pod="a", part="worker"}', values: 0+0x90}
      - {series: 'ztpflow_outage{pod="a", part="temporal"}', values: 0+0x90}
      - {series: 'ztpflow_outage{pod="b", part="temporal"}', values: 1+0x90}
      - {series: 'ztpflow_repo_up{pod="a", repo="r"}', values: 1+0x90}
      - {series: 'ztpflow_repo_up{pod="b", repo="r"}', values: 0+0x90}
      - {series: 'ztpflow_repo_last_sync_timestamp_seconds{pod="a", repo="r"}', values: 0+60x90}
      - {series: 'ztpflow_repo_last_sync_timestamp_seconds{pod="b", repo="r"}', values: 0+0x90}
      - {series: 'ztpflow_repo_sync_failing{pod="a", repo="r"}', values: 0+0x85 1+0x4}
      - {series: 'ztpflow_repo_problems{pod="a", repo="r"}', values: 0+0x90}
      - {series: 'ztpflow_units{pod="a", repo="r", kind="site", phase="Ready"}', values: 10000+0x90}
      - {series: 'ztpflow_units{pod="a", repo="r", kind="site", phase="Failed"}', values: 0+0x90}
      - {series: 'ztpflow_units_with_condition{pod="a", repo="r", kind="site", condition="paused"}', values: 3+0x90}
      - {series: 'ztpflow_upgrades{pod="a", stalled="false"}', values: 3+0x90}
      - {series: 'ztpflow_hub_requests_total{pod="a", verb="get", resource="secrets", code="404"}', values: 0+50x90}
      - {series: 'ztpflow_hub_requests_total{pod="b", verb="get", resource="secrets", code="429"}', values: 0+1x90}
      - {series: 'ztpflow_deliveries_total{pod="a", channel="webhook", result="failed"}', values: 0+1x90}
      - {series: 'ztpflow_deliveries_total{pod="b", channel="webhook", result="sent"}', values: 0+1x90}
      - {series: 'ztpflow_push_to_apply_seconds_bucket{pod="a", repo="r", le="900"}', values: 0+1x90}
      - {series: 'ztpflow_push_to_apply_seconds_bucket{pod="a", repo="r", le="3600"}', values: 0+1x90}
      - {series: 'ztpflow_push_to_apply_seconds_bucket{pod="a", repo="r", le="+Inf"}', values: 0+1x90}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 90m, exp_samples: []}

  - name: each trouble raises its alert once
    interval: 1m
    input_series:
      - {series: 'ztpflow_fleet_up{pod="a"}', values: 0+0x90}
      - {series: 'ztpflow_outage{pod="a", part="hub"}', values: 1+0x90}
      - {series: 'ztpflow_outage{pod="b", part="hub"}', values: 1+0x90}
      - {series: 'ztpflow_outage{pod="a", part="git", repo="r"}', values: 1+0x90}
      - {series: 'ztpflow_outage{pod="a", part="disk"}', values: 0+0x90}
      - {series: 'ztpflow_outage{pod="b", part="disk", repo="r"}', values: 1+0x90}
      - {series: 'ztpflow_outage{pod="a", part="worker"}', values: 1+0x90}
      - {series: 'ztpflow_repo_up{pod="a", repo="r"}', values: 0+0x90}
      - {series: 'ztpflow_repo_last_sync_timestamp_seconds{pod="a", repo="r"}', values: 60+0x90}
      - {series: 'ztpflow_repo_sync_failing{pod="a", repo="r"}', values: 1+0x90}
      - {series: 'ztpflow_repo_problems{pod="a", repo="r"}', values: 1+0x90}
      - {series: 'ztpflow_units{pod="a", repo="r", kind="site", phase="Failed"}', values: 2+0x90}
      - {series: 'ztpflow_units{pod="b", repo="r", kind="site", phase="Failed"}', values: 2+0x90}
      - {series: 'ztpflow_units{pod="a", repo="r", kind="site", phase="PendingDeprovision"}', values: 10000+0x90}
      - {series: 'ztpflow_units{pod="a", repo="r", kind="site", phase="PendingMove"}', values: 1+0x90}
      - {series: 'ztpflow_units_stalled{pod="a", repo="r", kind="site", phase="Blocked"}', values: 1+0x90}
      - {series: 'ztpflow_upgrades{pod="a", stalled="true"}', values: 1+0x90}
      - {series: 'ztpflow_hub_requests_total{pod="a", verb="patch", resource="secrets", code="403"}', values: 0+1x90}
      - {series: 'ztpflow_hub_requests_total{pod="b", verb="get", resource="secrets", code="none"}', values: 0+1x90}
      - {series: 'ztpflow_deliveries_total{pod="a", channel="webhook", result="failed"}', values: 0+1x90}
      - {series: 'ztpflow_deliveries_total{pod="a", channel="webhook", result="sent"}', values: 0+0x90}
      - {series: 'ztpflow_push_to_apply_seconds_bucket{pod="a", repo="r", le="900"}', values: 0+0x90}
      - {series: 'ztpflow_push_to_apply_seconds_bucket{pod="a", repo="r", le="3600"}', values: 0+1x90}
      - {series: 'ztpflow_push_to_apply_seconds_bucket{pod="a", repo="r", le="+Inf"}', values: 0+1x90}
      - {series: 'temporal_workflow_task_execution_failed_total{pod="a", workflow_type="Site"}', values: 0+1x90}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 90m
        exp_samples:
          - {labels: '{alertname="ZtpflowSitesFailed"}', value: 1}
          - {labels: '{alertname="ZtpflowUnitsStalled"}', value: 1}
          - {labels: '{alertname="ZtpflowUpgradesStalled"}', value: 1}
          - {labels: '{alertname="ZtpflowDeprovisionPending"}', value: 1}
          - {labels: '{alertname="ZtpflowMovePending"}', value: 1}
          - {labels: '{alertname="ZtpflowGitHasErrors"}', value: 1}
          - {labels: '{alertname="ZtpflowSyncFailing"}', value: 1}
          - {labels: '{alertname="ZtpflowSyncOld"}', value: 1}
          - {labels: '{alertname="ZtpflowApplySlow"}', value: 1}
          - {labels: '{alertname="ZtpflowDown"}', value: 1}
          - {labels: '{alertname="ZtpflowTemporalUnreachable"}', value: 1}
          - {labels: '{alertname="ZtpflowNoWorker"}', value: 1}
          - {labels: '{alertname="ZtpflowHubOutage"}', value: 1}
          - {labels: '{alertname="ZtpflowGitOutage"}', value: 1}
          - {labels: '{alertname="ZtpflowDiskOutage"}', value: 1}
          - {labels: '{alertname="ZtpflowWorkerOutage"}', value: 1}
          - {labels: '{alertname="ZtpflowHubErrors"}', value: 1}
          - {labels: '{alertname="ZtpflowHubForbids"}', value: 1}
          - {labels: '{alertname="ZtpflowWorkflowTasksFailing"}', value: 1}
          - {labels: '{alertname="ZtpflowDeliveriesFailing"}', value: 1}
    alert_rule_test:
      - alertname: ZtpflowSitesFailed
        eval_time: 10m
        exp_alerts:
          - exp_labels: {repo: r, severity: warning}
            exp_annotations:
              summary: "Installs that have failed in repository r: 2"
              description: "`ztpflow site list --phase Failed` has the hub's reason for each."

  - name: a Temporal that lists and cannot write is unreachable
    interval: 1m
    input_series:
      - {series: 'ztpflow_build_info{pod="a"}', values: 1+0x10}
      - {series: 'ztpflow_fleet_up{pod="a"}', values: 1+0x10}
      - {series: 'ztpflow_outage{pod="a", part="temporal"}', values: 1+0x10}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="ZtpflowTemporalUnreachable"}', value: 1}

# Every replica reports the same fleet, so its gauges are taken with max and never summed across them.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: ztpflow
spec:
  groups:
    - name: ztpflow-fleet
      rules:
        - alert: ZtpflowSitesFailed
          expr: max by (hub, repo) (ztpflow_units{kind="site", phase="Failed"}) > 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: "Installs that have failed in repository {{ $labels.repo }}: {{ $value }}"
            description: "`ztpflow site list --phase Failed` has the hub's reason for each."
        - alert: ZtpflowUnitsStalled
          expr: max by (hub, repo, kind, phase) (ztpflow_units_stalled) > 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: "Units of kind {{ $labels.kind }} that are past their deadline in {{ $labels.phase }}: {{ $value }}"
            description: "`ztpflow {{ $labels.kind }} list --phase {{ $labels.phase }}` says what each waits for. The wait goes on."
        - alert: ZtpflowUpgradesStalled
          expr: max(ztpflow_upgrades{stalled="true"}) > 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: "Upgrades that are past a deadline: {{ $value }}"
            description: "`ztpflow upgrade get SITE` names the operator that is stuck."
        - alert: ZtpflowDeprovisionPending
          expr: max by (hub, repo, kind) (ztpflow_units{phase="PendingDeprovision"}) > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "Units of kind {{ $labels.kind }} that are gone from repository {{ $labels.repo }}: {{ $value }}"
            description: "Nothing has been deleted. Put them back in Git, or confirm each with `ztpflow {{ $labels.kind }} deprovision`."
        - alert: ZtpflowMovePending
          expr: max by (repo) (ztpflow_units{phase="PendingMove"}) > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "Sites of repository {{ $labels.repo }} that Git defines under another hub: {{ $value }}"
            description: "They take no commit meanwhile. Put them back in Git, or confirm each with `ztpflow site move`."
        - alert: ZtpflowGitHasErrors
          expr: max by (repo) (ztpflow_units_with_condition{condition="stale"}) > 0 or max by (repo) (ztpflow_repo_problems) > 0
          for: 30m
          labels: {severity: warning}
          annotations:
            summary: "Repository {{ $labels.repo }} has definitions that cannot be used"
            description: "What they last defined stays in force. `ztpflow sync --wait` lists the errors."
        - alert: ZtpflowSyncFailing
          expr: max by (repo) (ztpflow_repo_sync_failing) == 1
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "Repository {{ $labels.repo }} cannot be synced"
            description: "No push reaches the fleet. `ztpflow sync` says why."
        # Raise this limit if --poll is longer than 20 minutes.
        - alert: ZtpflowSyncOld
          expr: time() - max by (repo) (ztpflow_repo_last_sync_timestamp_seconds) > 3600
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: "Repository {{ $labels.repo }} has not been synced for over an hour"
            description: "No push reaches the fleet. Run `ztpflow doctor`."
        - alert: ZtpflowApplySlow
          expr: histogram_quantile(0.9, sum by (repo, le) (rate(ztpflow_push_to_apply_seconds_bucket[30m]))) > 900
          for: 15m
          labels: {severity: info}
          annotations:
            summary: "A tenth of the changes in repository {{ $labels.repo }} take over 15 minutes to reach the hub"
            description: "Look at the hub's latency, and add workers."
    - name: ztpflow-server
      rules:
        - alert: ZtpflowDown
          expr: absent(ztpflow_build_info)
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: "No ztpflow process can be scraped"
            description: "Running sites are not affected. Installs, upgrades and rollouts wait until it is back."
        # An outage has lasted a while before it is reported, so these wait only for one more scrape.
        - alert: ZtpflowHubOutage
          expr: max by (hub) (ztpflow_outage{part="hub"}) == 1
          for: 30s
          labels: {severity: critical}
          annotations:
            summary: "The hub does not answer, refuses our token, or is not this fleet's"
            description: "Every status is the last that was known. `ztpflow site list` has the cause, and since when."
        - alert: ZtpflowGitOutage
          expr: max by (repo) (ztpflow_outage{part="git"}) == 1
          for: 30s
          labels: {severity: warning}
          annotations:
            summary: "Repository {{ $labels.repo }} cannot be fetched"
            description: "No push reaches the fleet. `ztpflow site list` has the cause, and since when."
        - alert: ZtpflowDiskOutage
          expr: max(ztpflow_outage{part="disk"}) == 1
          for: 30s
          labels: {severity: critical}
          annotations:
            summary: "A data directory is full, or cannot be written"
            description: "`ztpflow site list` names it. Once it has room, ztpflow goes on by itself."
        - alert: ZtpflowWorkerOutage
          expr: max by (hub) (ztpflow_outage{part="worker"}) == 1
          for: 30s
          labels: {severity: critical}
          annotations:
            summary: "No worker reports, or one takes no work"
            description: "`ztpflow site list` says which, and since when."
        - alert: ZtpflowTemporalUnreachable
          expr: max(ztpflow_fleet_up) == 0 or min(ztpflow_outage{part="temporal"}) == 1
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: "No ztpflow process can use Temporal"
            description: "The counts of units are the last that were known. Run `ztpflow doctor`."
        - alert: ZtpflowNoWorker
          expr: max by (repo) (ztpflow_repo_up) == 0
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: "No worker answers for repository {{ $labels.repo }}"
            description: "Look at the workers' logs, and run `ztpflow doctor`."
        - alert: ZtpflowHubErrors
          expr: sum(rate(ztpflow_hub_requests_total{code=~"none|401|429|5.."}[10m])) / sum(rate(ztpflow_hub_requests_total[10m])) > 0.2
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "Over a fifth of the requests to the hub fail"
            description: "They are tried again without end. Look at the hub's API server, and run `ztpflow doctor`."
        - alert: ZtpflowHubForbids
          expr: sum by (verb, resource) (rate(ztpflow_hub_requests_total{code="403"}[10m])) > 0
          for: 30m
          labels: {severity: warning}
          annotations:
            summary: "The hub keeps refusing to {{ $labels.verb }} {{ $labels.resource }}"
            description: "`ztpflow doctor` prints the rules that are missing. If none is, a webhook refuses, and the unit's status quotes it."
        - alert: ZtpflowWorkflowTasksFailing
          expr: sum by (workflow_type) (rate(temporal_workflow_task_execution_failed_total[15m])) > 0
          for: 20m
          labels: {severity: critical}
          annotations:
            summary: "Workflows of type {{ $labels.workflow_type }} cannot make progress"
            description: >-
              The workers' logs have the cause. If it began with a new release of ztpflow, restore the backup from before that,
              and only then run the older release.
        - alert: ZtpflowDeliveriesFailing
          expr: >-
            sum by (channel) (rate(ztpflow_deliveries_total{result="failed"}[10m])) > 0
            unless sum by (channel) (rate(ztpflow_deliveries_total{result="sent"}[10m])) > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "Nothing gets through on the channel {{ $labels.channel }}"
            description: "No site is held up, and it is tried again without end. The workers' logs have the receiver's status."

# promtool test rules deploy/monitoring/alerts.test.yaml
rule_files: [../charts/tunebridge/alerts.yaml]

tests:
  - name: a healthy fleet with one replica down and a short hand-over is quiet
    interval: 1m
    input_series:
      - { series: 'up{job="tunebridge", instance="a"}', values: 1x10 0x50 }
      - { series: 'up{job="tunebridge", instance="b"}', values: 1x60 }
      - {
          series: 'leader_election_master_status{job="tunebridge", instance="a", name="tunebridge"}',
          values: 1x10 stale,
        }
      - {
          series: 'leader_election_master_status{job="tunebridge", instance="b", name="tunebridge"}',
          values: 0x12 1x48,
        }
      - { series: 'tunebridge_management_up{job="tunebridge", instance="b"}', values: 1x10 0x2 1x48 }
      - { series: 'process_start_time_seconds{job="tunebridge", instance="b"}', values: 100x5 400x55 }
      - { series: 'tunebridge_clusters{job="tunebridge", state="Synced"}', values: 40x60 }
      - { series: 'tunebridge_clusters{job="tunebridge", state="Paused"}', values: 1x60 }
      - { series: 'tunebridge_clusters{job="tunebridge", state="Unknown"}', values: 1x10 0x50 }
      - { series: 'tunebridge_clusters{job="tunebridge", state="Degraded"}', values: 1x10 0x50 }
      - { series: 'tunebridge_writes_total{job="tunebridge", result="success"}', values: 0+5x60 }
      - { series: 'tunebridge_writes_total{job="tunebridge", result="error"}', values: 0x5 1x55 }
      - { series: 'tunebridge_edit_arrival_seconds_bucket{job="tunebridge", le="0.128"}', values: 0+5x60 }
      - { series: 'tunebridge_edit_arrival_seconds_bucket{job="tunebridge", le="+Inf"}', values: 0+5x60 }
      - { series: 'leader_election_master_status{job="another", name="another"}', values: 0x60 }
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertstate="firing"}[1h])
        eval_time: 60m
        exp_samples: []

  - name: every replica fails, and then disappears
    interval: 1m
    input_series:
      - { series: 'up{job="tunebridge", instance="a"}', values: 1x4 0x2 stale }
    alert_rule_test:
      - { alertname: TunebridgeDown, eval_time: 9m }
      - alertname: TunebridgeDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: No tunebridge replica answers.
              description: Tuning stays as it is, but edits do not arrive and status is stale. Check the pods.

  - name: one shard's leader does not hide that another has none
    interval: 1m
    input_series:
      - { series: 'leader_election_master_status{job="tunebridge", instance="a", name="tunebridge-1"}', values: 1x10 }
      - { series: 'leader_election_master_status{job="tunebridge", instance="b", name="tunebridge-2"}', values: 0x10 }
    alert_rule_test:
      - alertname: TunebridgeNoLeader
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: critical, name: tunebridge-2 }
            exp_annotations:
              summary: No tunebridge replica holds the Lease.
              description: Nobody holds tunebridge-2, so edits do not arrive. The pods' logs say why.

  - name: a replica cannot watch, and restarts three times
    interval: 1m
    input_series:
      - { series: 'tunebridge_management_up{job="tunebridge", instance="a"}', values: 0x20 }
      - { series: 'process_start_time_seconds{job="tunebridge", instance="a"}', values: 1x4 300x4 600x4 900x4 }
    alert_rule_test:
      - alertname: TunebridgeManagementWatchFailing
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: warning, job: tunebridge, instance: a }
            exp_annotations:
              summary: A tunebridge replica cannot watch the management cluster.
              description: The log of a names the resource and the cause.
      - { alertname: TunebridgeRestarting, eval_time: 14m }
      - alertname: TunebridgeRestarting
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, job: tunebridge, instance: a }
            exp_annotations:
              summary: A tunebridge replica keeps restarting.
              description: Check whether a runs out of memory or fails its liveness probe.

  - name: clusters are counted over all shards, and through a change of leader
    interval: 1m
    input_series:
      - { series: 'tunebridge_clusters{job="tunebridge", instance="a", state="Unknown"}', values: 2x7 0x12 }
      - { series: 'tunebridge_clusters{job="tunebridge", instance="b", state="Unknown"}', values: 0x7 2x12 }
      - { series: 'tunebridge_clusters{job="tunebridge", instance="c", state="Unknown"}', values: 1x20 }
      - { series: 'tunebridge_clusters{job="tunebridge", instance="c", state="Degraded"}', values: 4x20 }
    alert_rule_test:
      - alertname: TunebridgeClustersUnknown
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: tunebridge cannot see some hosted clusters.
              description: "Clusters whose tuning is unknown: 3. `tunebridge status` names them."
      - alertname: TunebridgeClustersDegraded
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: Some hosted clusters do not have the tuning that is declared.
              description: "Clusters with an error: 4. `tunebridge status` gives each cause and its fix."

  - name: two shards and their standbys serve every cluster, until one shard stops
    interval: 1m
    input_series:
      - { series: 'tunebridge_registered_clusters{job="tunebridge", instance="a"}', values: 10x40 }
      - { series: 'tunebridge_registered_clusters{job="tunebridge", instance="b"}', values: 10x40 }
      - { series: 'tunebridge_clusters{job="tunebridge", instance="a", state="Synced"}', values: 5x40 }
      - { series: 'tunebridge_clusters{job="tunebridge", instance="a", state="Paused"}', values: 1x40 }
      - { series: 'tunebridge_clusters{job="tunebridge", instance="b", state="Synced"}', values: 0x40 }
      - { series: 'tunebridge_clusters{job="tunebridge", instance="c", state="Synced"}', values: 4x19 stale }
    alert_rule_test:
      - { alertname: TunebridgeClustersNotServed, eval_time: 34m }
      - alertname: TunebridgeClustersNotServed
        eval_time: 35m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: No shard serves some registered clusters.
              description: "Clusters that get no edits: 4. `tunebridge status` names them."

  - name: writes keep failing, and edits take a minute
    interval: 1m
    input_series:
      - { series: 'tunebridge_writes_total{job="tunebridge", result="error"}', values: 0+1x40 }
      - { series: 'tunebridge_edit_arrival_seconds_bucket{job="tunebridge", le="30"}', values: 0+1x40 }
      - { series: 'tunebridge_edit_arrival_seconds_bucket{job="tunebridge", le="65.536"}', values: 0+2x40 }
      - { series: 'tunebridge_edit_arrival_seconds_bucket{job="tunebridge", le="+Inf"}', values: 0+2x40 }
    alert_rule_test:
      - alertname: TunebridgeWritesFailing
        eval_time: 35m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: Writes of Tuneds keep failing.
              description: "`tunebridge status` names the clusters and gives the servers' answers."
      - alertname: TunebridgeEditsSlow
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: Edits are slow to reach hosted clusters.
              description: More than a tenth take over 30 s. Look for throttling servers, or give the controller more CPU.

  - name: nodes stay behind
    interval: 1m
    input_series:
      - { series: 'tunebridge_nodes{job="tunebridge", state="behind"}', values: 3x40 }
      - { series: 'tunebridge_nodes{job="tunebridge", state="current"}', values: 50x40 }
    alert_rule_test:
      - { alertname: TunebridgeNodesBehind, eval_time: 29m }
      - alertname: TunebridgeNodesBehind
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: Some nodes have not applied their tuning.
              description: "Nodes that are behind: 3. `tunebridge status` names them."

  - name: two shards hold losses of tuning
    interval: 1m
    input_series:
      - { series: 'tunebridge_prune_held_clusters{job="tunebridge", instance="a"}', values: 4x5 }
      - { series: 'tunebridge_prune_held_clusters{job="tunebridge", instance="b"}', values: 3x5 }
    alert_rule_test:
      - { alertname: TunebridgePruneHeld, eval_time: 1m }
      - alertname: TunebridgePruneHeld
        eval_time: 2m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: tunebridge is keeping tuning that is no longer declared, in case that is a slip.
              description: "Clusters with a held loss: 7. See `tunebridge status`, then undo the change or run `tunebridge prune approve`."

  - name: a rollout waits for an approval and a window, and later for a check that fires and then gets no answer
    interval: 1m
    input_series:
      - { series: 'tunebridge_rollouts_held{job="tunebridge", reason="AwaitingApproval"}', values: 1x90 }
      - { series: 'tunebridge_rollouts_held{job="tunebridge", reason="OutsideWindow"}', values: 1x90 }
      - { series: 'tunebridge_rollouts_held{job="tunebridge", reason="CheckFiring"}', values: 0x39 1x19 0x30 }
      - { series: 'tunebridge_rollouts_held{job="tunebridge", reason="CheckUnanswered"}', values: 0x59 1x30 }
    alert_rule_test:
      - { alertname: TunebridgeRolloutHeldByCheck, eval_time: 69m }
      - alertname: TunebridgeRolloutHeldByCheck
        eval_time: 70m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: A health check is holding up the rollout of a FleetTuning.
              description: A check fired before its wave began, or cannot be asked. `tunebridge rollout status` names it.

  - name: a rollout stalls, and two replicas see it
    interval: 1m
    input_series:
      - { series: 'tunebridge_fleet_tunings{job="tunebridge", instance="a", state="Stalled"}', values: 1x10 }
      - { series: 'tunebridge_fleet_tunings{job="tunebridge", instance="b", state="Stalled"}', values: 1x10 }
      - { series: 'tunebridge_fleet_tunings{job="tunebridge", instance="b", state="Ready"}', values: 3x10 }
    alert_rule_test:
      - { alertname: TunebridgeRolloutStalled, eval_time: 4m }
      - alertname: TunebridgeRolloutStalled
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: The rollout of a FleetTuning has stalled.
              description: "FleetTunings that failed, are invalid or are not in force: 1. `tunebridge status` names them."

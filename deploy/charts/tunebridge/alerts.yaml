# A Prometheus rule file, to be loaded as it is. The chart makes its PrometheusRule from it by rewriting the job
# matcher, so every selector must have that matcher, spelled as it is here.
groups:
  - name: tunebridge
    rules:
      - alert: TunebridgeDown
        expr: absent(up{job="tunebridge"} == 1)
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: No tunebridge replica answers.
          description: Tuning stays as it is, but edits do not arrive and status is stale. Check the pods.

      # Shards give no series for the layers' Lease while they yield it to a controller without shards.
      - alert: TunebridgeNoLeader
        expr: max by (name) (leader_election_master_status{job="tunebridge"}) == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: No tunebridge replica holds the Lease.
          description: Nobody holds {{ $labels.name }}, so edits do not arrive. The pods' logs say why.

      - alert: TunebridgeManagementWatchFailing
        expr: tunebridge_management_up{job="tunebridge"} == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: A tunebridge replica cannot watch the management cluster.
          description: The log of {{ $labels.instance }} names the resource and the cause.

      - alert: TunebridgeRestarting
        expr: changes(process_start_time_seconds{job="tunebridge"}[30m]) > 2
        labels:
          severity: warning
        annotations:
          summary: A tunebridge replica keeps restarting.
          description: Check whether {{ $labels.instance }} runs out of memory or fails its liveness probe.

      # Every replica counts the clusters of every shard, and only leaders count those that they serve.
      - alert: TunebridgeClustersNotServed
        expr: max(tunebridge_registered_clusters{job="tunebridge"}) - sum(tunebridge_clusters{job="tunebridge"}) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: No shard serves some registered clusters.
          description: "Clusters that get no edits: {{ $value }}. `tunebridge status` names them."

      - alert: TunebridgeClustersUnknown
        expr: sum(tunebridge_clusters{job="tunebridge", state="Unknown"}) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: tunebridge cannot see some hosted clusters.
          description: "Clusters whose tuning is unknown: {{ $value }}. `tunebridge status` names them."

      - alert: TunebridgeClustersDegraded
        expr: sum(tunebridge_clusters{job="tunebridge", state="Degraded"}) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Some hosted clusters do not have the tuning that is declared.
          description: "Clusters with an error: {{ $value }}. `tunebridge status` gives each cause and its fix."

      - alert: TunebridgePruneHeld
        expr: sum(tunebridge_prune_held_clusters{job="tunebridge"}) > 0
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: tunebridge is keeping tuning that is no longer declared, in case that is a slip.
          description: "Clusters with a held loss: {{ $value }}. See `tunebridge status`, then undo the change or run `tunebridge prune approve`."

      # Degraded nodes make their cluster Degraded, which has its own alert.
      - alert: TunebridgeNodesBehind
        expr: sum(tunebridge_nodes{job="tunebridge", state="behind"}) > 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: Some nodes have not applied their tuning.
          description: "Nodes that are behind: {{ $value }}. `tunebridge status` names them."

      # Every replica of every shard counts every FleetTuning.
      - alert: TunebridgeRolloutStalled
        expr: max(tunebridge_fleet_tunings{job="tunebridge", state="Stalled"}) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The rollout of a FleetTuning has stalled.
          description: "FleetTunings that failed, are invalid or are not in force: {{ $value }}. `tunebridge status` names them."

      # A wave that waits for an approval or a window is going as planned.
      - alert: TunebridgeRolloutHeldByCheck
        expr: max(tunebridge_rollouts_held{job="tunebridge", reason=~"CheckFiring|CheckUnanswered"}) > 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: A health check is holding up the rollout of a FleetTuning.
          description: A check fired before its wave began, or cannot be asked. `tunebridge rollout status` names it.

      # The window is longer than the longest back-off and shorter than `for`, so one failure does not fire it.
      - alert: TunebridgeWritesFailing
        expr: sum(rate(tunebridge_writes_total{job="tunebridge", result="error"}[10m])) > 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: Writes of Tuneds keep failing.
          description: "`tunebridge status` names the clusters and gives the servers' answers."

      - alert: TunebridgeEditsSlow
        expr: histogram_quantile(0.9, sum by (le) (rate(tunebridge_edit_arrival_seconds_bucket{job="tunebridge"}[10m]))) > 30
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Edits are slow to reach hosted clusters.
          description: More than a tenth take over 30 s. Look for throttling servers, or give the controller more CPU.

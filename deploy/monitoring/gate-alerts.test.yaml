# promtool test rules deploy/monitoring/gate-alerts.test.yaml
rule_files: [../charts/tunebridge-hosted/alerts.yaml]

tests:
  - name: a hand-over, a short wait and a pod that is held on purpose are quiet
    interval: 1m
    input_series:
      - { series: 'tunebridge_gate_up{job="tunebridge-gate", instance="a"}', values: 1x10 stale }
      - { series: 'tunebridge_gate_up{job="tunebridge-gate", instance="b"}', values: 0x12 1x18 }
      - { series: 'tunebridge_gate_longest_hold_seconds{job="tunebridge-gate", reason="Held"}', values: 0+60x30 }
      - {
          series: 'tunebridge_gate_longest_hold_seconds{job="tunebridge-gate", reason="NoProfile"}',
          values: 0+60x10 stale,
        }
    promql_expr_test:
      - { expr: 'count_over_time(ALERTS{alertstate="firing"}[30m])', eval_time: 30m, exp_samples: [] }

  - name: a gate that nobody leads, and a long wait
    interval: 1m
    input_series:
      - { series: 'tunebridge_gate_up{job="tunebridge-gate", instance="a"}', values: 0x11 }
      - { series: 'tunebridge_gate_longest_hold_seconds{job="tunebridge-gate", reason="Deferred"}', values: 0+60x11 }
    promql_expr_test:
      - expr: count by (alertname, reason) (ALERTS{alertstate="firing"})
        eval_time: 11m
        exp_samples:
          - { labels: '{alertname="TunebridgeGateDown"}', value: 1 }
          - { labels: '{alertname="TunebridgePodsHeld", reason="Deferred"}', value: 1 }

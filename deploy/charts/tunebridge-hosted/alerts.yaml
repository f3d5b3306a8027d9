# A Prometheus rule file, to be loaded as it is. The chart makes its PrometheusRule from it.
groups:
  - name: tunebridge-gate
    rules:
      - alert: TunebridgeGateDown
        expr: absent(tunebridge_gate_up{job="tunebridge-gate"} == 1)
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: No replica of the gate both leads and can watch its cluster.
          description: Pods that wait for tuning cannot start. Check the gate's pods and their logs.

      # A pod that is annotated closed waits because somebody wants it to.
      - alert: TunebridgePodsHeld
        expr: max by (reason) (tunebridge_gate_longest_hold_seconds{job="tunebridge-gate", reason!="Held"}) > 600
        labels:
          severity: warning
        annotations:
          summary: A pod has waited over 10 minutes for its node's tuning.
          description: "The cause is {{ $labels.reason }}. `kubectl get events -A --field-selector reason=WaitingForTuning` names the pods and the fix."

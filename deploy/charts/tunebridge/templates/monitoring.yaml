{{- $name := include "tunebridge.name" . }}
{{- $labels := mergeOverwrite (deepCopy (.Values.monitoring.labels | default dict)) (include "tunebridge.labels" . | fromYaml) -}}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "tunebridge.labels" . | nindent 4 }}
spec:
  clusterIP: None
  {{- /* A pod that cannot fill its caches is the one whose metrics matter most. */}}
  publishNotReadyAddresses: true
  selector: {{- include "tunebridge.selector" . | nindent 4 }}
  ports:
    - name: metrics
      port: 8080
      targetPort: metrics
{{- if .Values.monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- toYaml $labels | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "tunebridge.selector" . | nindent 6 }}
  endpoints:
    - port: metrics
      relabelings:
        - action: replace
          sourceLabels: [__meta_kubernetes_pod_label_tunebridge_dev_shard]
          targetLabel: shard
{{- end }}
{{- if .Values.monitoring.prometheusRule }}
{{- $job := printf "job=%q, namespace=%q" $name .Release.Namespace }}
{{- $group := first (.Files.Get "alerts.yaml" | replace `job="tunebridge"` $job | fromYaml).groups }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- toYaml $labels | nindent 4 }}
spec:
  groups:
    - name: {{ $group.name }}
      rules:
        {{- range $rule := $group.rules }}
        {{- $_ := set $rule.labels "namespace" $.Release.Namespace }}
        {{- /* A shard with no pod leaves no series to notice, so each must be asked for by name. */}}
        {{- if and $.Values.shards (eq $rule.alert "TunebridgeDown") }}
        {{- range (include "tunebridge.shards" $ | fromYaml).all }}
        {{- $copy := deepCopy $rule }}
        {{- $_ := set $copy "expr" (replace $job (printf "%s, shard=%q" $job .name) $rule.expr) }}
        {{- $_ := set $copy.labels "shard" .name }}
        {{- list $copy | toYaml | nindent 8 }}
        {{- end }}
        {{- else }}
        {{- list $rule | toYaml | nindent 8 }}
        {{- end }}
        {{- end }}
{{- end }}

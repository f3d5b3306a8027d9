{{- if .Values.gate.enabled }}
{{- $name := "tunebridge-gate" }}
{{- $namespace := .Values.targetNamespace }}
{{- $monitoring := .Values.monitoring | default dict }}
{{- $labels := mergeOverwrite (deepCopy ($monitoring.labels | default dict)) (include "hosted.gate.labels" . | fromYaml) -}}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ $namespace | quote }}
  labels: {{- include "hosted.gate.labels" . | nindent 4 }}
spec:
  clusterIP: None
  {{- /* A pod that cannot fill its caches is the one whose metrics matter most. */}}
  publishNotReadyAddresses: true
  selector: {{- include "hosted.gate.selector" . | nindent 4 }}
  ports:
    - name: metrics
      port: 8080
      targetPort: metrics
{{- if $monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $name }}
  namespace: {{ $namespace | quote }}
  labels: {{- toYaml $labels | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "hosted.gate.selector" . | nindent 6 }}
  endpoints:
    - port: metrics
{{- end }}
{{- if $monitoring.prometheusRule }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $name }}
  namespace: {{ $namespace | quote }}
  labels: {{- toYaml $labels | nindent 4 }}
spec: {{- .Files.Get "alerts.yaml" | fromYaml | toYaml | nindent 2 }}
{{- end }}
{{- end }}

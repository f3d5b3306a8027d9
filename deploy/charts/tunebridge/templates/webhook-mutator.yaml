{{- if .Values.webhook.mutator.enabled }}
{{- include "tunebridge.mutator.checkValues" . }}
{{- $hook := .Values.webhook }}
{{- $name := printf "%s-webhook" (include "tunebridge.name" .) }}
{{- $labels := include "tunebridge.webhook.labels" . }}
{{- with $hook.mutator.ensurerConfig }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-ensurer
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- $labels | nindent 4 }}
data:
  ensurer.yaml: {{ toJson . }}
---
{{- end }}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ $name }}.{{ .Release.Namespace }}
  labels: {{- $labels | nindent 4 }}
  {{- if $hook.certManager }}
  annotations:
    cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/{{ $name }}
  {{- end }}
webhooks:
  {{- /* Gardener rewrites an object whole, so a skipped call would strip our keys from running nodes. */}}
  {{- /* But under Fail, a client is shown the URL of a call that failed. So this hook marks the object, the next */}}
  {{- /* has the secret and takes the mark off, and the validating hook "mutated" refuses an object that still has it. */}}
  {{- /* A provider's webhook may rewrite the same file after us, and a second pass is harmless. */}}
  - name: guard.tunebridge.dev
    failurePolicy: Fail
    reinvocationPolicy: IfNeeded
    {{- include "tunebridge.mutator.hook" (list . "/guard-controlplane") | nindent 4 }}
  - name: controlplane.tunebridge.dev
    failurePolicy: Ignore
    reinvocationPolicy: IfNeeded
    {{- include "tunebridge.mutator.hook" (list . (include "tunebridge.mutator.path" .)) | nindent 4 }}
{{- end }}

{{- if .Values.webhook.mutator.enabled }}
{{- include "tunebridge.mutator.checkValues" . }}
{{- $hook := .Values.webhook }}
{{- $selector := $hook.mutator.namespaceSelector }}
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
  - name: controlplane.tunebridge.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    {{- /* Gardener rewrites an object whole, so a skipped call would strip our keys from running nodes. */}}
    failurePolicy: Fail
    timeoutSeconds: 10
    {{- /* A provider's webhook may rewrite the same file after us, and a second pass is harmless. */}}
    reinvocationPolicy: IfNeeded
    clientConfig:
      service:
        name: {{ $name }}
        namespace: {{ .Release.Namespace | quote }}
        path: {{ include "tunebridge.mutator.path" . }}
        port: 443
      {{- with $hook.caBundle }}
      caBundle: {{ ternary (b64enc .) (nospace .) (contains "-----BEGIN" .) | quote }}
      {{- end }}
    rules:
      {{- range list (list "" "v1" "services") (list "apps" "v1" "deployments") (list "druid.gardener.cloud" "v1alpha1" "etcds") (list "extensions.gardener.cloud" "v1alpha1" "operatingsystemconfigs") }}
      - apiGroups: [{{ index . 0 | quote }}]
        apiVersions: [{{ index . 1 }}]
        resources: [{{ index . 2 }}]
        operations: [CREATE, UPDATE]
        scope: Namespaced
      {{- end }}
    namespaceSelector:
      {{- with $selector.matchLabels }}
      matchLabels: {{- toYaml . | nindent 8 }}
      {{- end }}
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: [{{ .Release.Namespace | quote }}]
        {{- with .Values.watchNamespace }}
        - key: kubernetes.io/metadata.name
          operator: In
          values: [{{ quote . }}]
        {{- end }}
        {{- with $selector.matchExpressions }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    {{- /* The mutator would pass all that these leave out. Here, that holds while it is down too. */}}
    matchConditions:
      - name: not-being-deleted
        expression: "!has(object.metadata.deletionTimestamp)"
      - name: has-a-hook
        expression: >-
          request.resource.resource == 'operatingsystemconfigs'
          ? has(object.spec) && has(object.spec.purpose) && object.spec.purpose == 'reconcile'
          : has(object.metadata.name) && object.metadata.name in {
            'services': ['kube-apiserver'],
            'deployments': ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler', 'konnectivity-server'],
            'etcds': ['etcd-main', 'etcd-events']
          }[request.resource.resource]
{{- end }}

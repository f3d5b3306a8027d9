{{- if .Values.webhook.enabled }}
{{- $hook := .Values.webhook }}
{{- $name := printf "%s-webhook" (include "tunebridge.name" .) }}
{{- $label := "hypershift.openshift.io/tuned-config" }}
{{- $labelValue := include "tunebridge.webhook.entry" (list "object.metadata.labels" $label) }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: {{ $name }}.{{ .Release.Namespace }}
  labels: {{- include "tunebridge.webhook.labels" . | nindent 4 }}
  {{- if $hook.certManager }}
  annotations:
    cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/{{ $name }}
  {{- end }}
webhooks:
  {{- range $form := list "sources" "admin-configmaps" }}
  {{- $isSource := eq $form "sources" }}
  - name: {{ $form }}.tunebridge.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: {{ $hook.failurePolicy }}
    timeoutSeconds: 10
    clientConfig:
      service:
        name: {{ $name }}
        namespace: {{ $.Release.Namespace | quote }}
        path: /validate-configmap
        port: 443
      {{- with $hook.caBundle }}
      caBundle: {{ ternary (b64enc .) (nospace .) (contains "-----BEGIN" .) | quote }}
      {{- end }}
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [configmaps]
        operations: [CREATE, UPDATE]
        scope: Namespaced
    {{- if or $.Values.watchNamespace (not $isSource) }}
    namespaceSelector:
      matchLabels:
        {{- with $.Values.watchNamespace }}
        kubernetes.io/metadata.name: {{ quote . }}
        {{- end }}
        {{- if not $isSource }}
        tunebridge.dev/validate: "true"
        {{- end }}
    {{- end }}
    {{- if $isSource }}
    objectSelector:
      matchLabels:
        {{ $label }}: "true"
    {{- end }}
    {{- /* The webhook would admit all that these leave out. Here, that holds while it is down too. */}}
    matchConditions:
      - name: not-being-deleted
        expression: "!has(object.metadata.deletionTimestamp)"
      {{- if $isSource }}
      - name: is-a-source
        expression: >-
          'true' in {{ $labelValue }}
      {{- else }}
      - name: has-tuning-and-no-label
        expression: >-
          has(object.data) && 'tuning' in object.data && !('true' in {{ $labelValue }})
      {{- end }}
      - name: changes-tuning
        expression: >-
          request.operation == 'CREATE'
          || {{ include "tunebridge.webhook.changes" (list "data" "tuning") }}
          {{- if $isSource }}
          || {{ include "tunebridge.webhook.changes" (list "data" "tuned") }}
          || {{ include "tunebridge.webhook.changes" (list "metadata.labels" $label) }}
          || {{ include "tunebridge.webhook.changes" (list "metadata.annotations" "hypershift.openshift.io/nodePool") }}
          {{- end }}
  {{- end }}
{{- end }}

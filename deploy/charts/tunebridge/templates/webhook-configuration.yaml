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
  {{- range $form := list "sources" "pools" "admin-configmaps" "scopes" "generated" }}
  {{- $isPools := eq $form "pools" }}
  {{- $isSource := or $isPools (eq $form "sources") }}
  {{- $isScope := eq $form "scopes" }}
  {{- $isAdmins := eq $form "admin-configmaps" }}
  {{- $isGenerated := eq $form "generated" }}
  - name: {{ $form }}.tunebridge.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    {{- /* The controller acts on no invalid scope, so `sysctls set` need not wait for a webhook that is down. */}}
    {{- /* Nor must a rollback. Only the webhook can tell a copy of a generated source, by the hash in its name. */}}
    {{- /* Under Fail, a client is shown the URL of a call that failed. So "sources" guards, and "pools" has the secret. */}}
    failurePolicy: {{ ternary "Ignore" $hook.failurePolicy (or $isScope $isGenerated $isPools) }}
    timeoutSeconds: {{ ternary 3 10 $isGenerated }}
    clientConfig:
      service:
        name: {{ $name }}
        namespace: {{ $.Release.Namespace | quote }}
        path: {{ ternary (include "tunebridge.webhook.poolsPath" $) "/validate-configmap" $isPools }}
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
    {{- if or $.Values.watchNamespace $isAdmins }}
    namespaceSelector:
      matchLabels:
        {{- with $.Values.watchNamespace }}
        kubernetes.io/metadata.name: {{ quote . }}
        {{- end }}
        {{- if $isAdmins }}
        tunebridge.dev/validate: "true"
        {{- end }}
    {{- end }}
    {{- if not $isAdmins }}
    objectSelector:
      matchLabels:
        {{ ternary "tunebridge.dev/sysctls" $label $isScope }}: "true"
        {{- if $isGenerated }}
        tunebridge.dev/generated: source
        {{- end }}
    {{- end }}
    {{- /* The webhook would admit all that these leave out. Here, that holds while it is down too. */}}
    matchConditions:
      - name: not-being-deleted
        expression: "!has(object.metadata.deletionTimestamp)"
      {{- if $isSource }}
      - name: is-a-source
        expression: >-
          'true' in {{ $labelValue }}
      - name: is-not-generated
        expression: >-
          !('source' in {{ include "tunebridge.webhook.entry" (list "object.metadata.labels" "tunebridge.dev/generated") }}
          && 'tunebridge.dev/cluster' in object.metadata.labels)
      {{- else if $isAdmins }}
      - name: has-tuning-and-no-label
        expression: >-
          has(object.data) && 'tuning' in object.data && !('true' in {{ $labelValue }})
      {{- else if $isGenerated }}
      - name: is-not-the-controller
        expression: request.userInfo.username != 'system:serviceaccount:{{ $.Release.Namespace }}:{{ include "tunebridge.name" $ }}'
      - name: is-generated
        expression: >-
          has(object.metadata.labels) && 'tunebridge.dev/cluster' in object.metadata.labels
          && 'source' in {{ include "tunebridge.webhook.entry" (list "object.metadata.labels" "tunebridge.dev/generated") }}
      {{- end }}
      {{- if or $isSource $isAdmins }}
      - name: changes-tuning
        expression: >-
          request.operation == 'CREATE'
          || {{ include "tunebridge.webhook.changes" (list "data" "tuning") }}
          {{- if $isSource }}
          || {{ include "tunebridge.webhook.changes" (list "data" "tuned") }}
          || {{ include "tunebridge.webhook.changes" (list "metadata.labels" $label) }}
          || {{ include "tunebridge.webhook.changes" (list "metadata.annotations" "hypershift.openshift.io/nodePool") }}
          || {{ include "tunebridge.webhook.changes" (list "metadata.labels" "tunebridge.dev/cluster") }}
          || {{ include "tunebridge.webhook.changes" (list "metadata.labels" "tunebridge.dev/generated") }}
          {{- end }}
      {{- end }}
  {{- end }}
  {{- if $hook.mutator.enabled }}
  - name: mutated.tunebridge.dev
    failurePolicy: Fail
    {{- include "tunebridge.mutator.hook" (list . "/guard-controlplane") | nindent 4 }}
      - name: is-still-marked
        expression: has(object.metadata.annotations) && 'tunebridge.dev/unmutated' in object.metadata.annotations
  {{- end }}
{{- end }}

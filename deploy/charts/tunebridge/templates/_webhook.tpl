{{/* A shard may be called "webhook". Our Deployment then gets a dot in its name, which no shard has. */}}
{{- define "tunebridge.webhook.workload" -}}
{{ include "tunebridge.name" . }}{{ range (include "tunebridge.shards" . | fromYaml).all }}{{ if eq .name "webhook" }}.admission{{ end }}{{ end }}-webhook
{{- end -}}

{{- define "tunebridge.webhook.selector" -}}
{{ set (include "tunebridge.selector" . | fromYaml) "app.kubernetes.io/component" "webhook" | toYaml }}
{{- end -}}

{{- define "tunebridge.webhook.labels" -}}
{{ merge (include "tunebridge.webhook.selector" . | fromYaml) (include "tunebridge.labels" . | fromYaml) | toYaml }}
{{- end -}}

{{/*
The secret path of a route, given the root, the route and its configuration's kind. Each route has its own. It is kept
among the values, so that every template of one rendering gets the same.
*/}}
{{- define "tunebridge.webhook.secretPath" -}}
{{- $root := index . 0 }}{{ $route := index . 1 }}{{ $hook := $root.Values.webhook -}}
{{- if not (hasKey $hook $route) -}}
{{- $secret := printf "%s%s" ($hook.token | default (randAlphaNum 43)) $route | sha256sum -}}
{{- $_ := set $hook $route (printf "%s/%s" $route $secret) -}}
{{- if not $hook.token -}}
{{- $name := printf "%s-webhook.%s" (include "tunebridge.name" $root) $root.Release.Namespace -}}
{{- range (lookup "admissionregistration.k8s.io/v1" (index . 2) "" $name).webhooks -}}
{{- $stored := dig "clientConfig" "service" "path" "" . -}}
{{- if hasPrefix (print $route "/") $stored }}{{ $_ := set $hook $route $stored }}{{ end -}}
{{- end -}}
{{- end -}}
{{- end -}}
{{- get $hook $route -}}
{{- end -}}

{{- define "tunebridge.webhook.poolsPath" -}}
{{ include "tunebridge.webhook.secretPath" (list . "/validate-configmap" "ValidatingWebhookConfiguration") }}
{{- end -}}

{{- define "tunebridge.mutator.path" -}}
{{ include "tunebridge.webhook.secretPath" (list . "/mutate-controlplane" "MutatingWebhookConfiguration") }}
{{- end -}}

{{/* What the hooks for control planes share, given the root and a path. It ends in the list of match conditions. */}}
{{- define "tunebridge.mutator.hook" -}}
{{- $root := index . 0 }}{{ $path := index . 1 }}{{ $hook := $root.Values.webhook -}}
{{- $selector := $hook.mutator.namespaceSelector -}}
admissionReviewVersions: [v1]
sideEffects: None
timeoutSeconds: 10
clientConfig:
  service:
    name: {{ include "tunebridge.name" $root }}-webhook
    namespace: {{ $root.Release.Namespace | quote }}
    path: {{ $path }}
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
  matchLabels: {{- toYaml . | nindent 4 }}
  {{- end }}
  matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values: [{{ $root.Release.Namespace | quote }}]
    {{- with $root.Values.watchNamespace }}
    - key: kubernetes.io/metadata.name
      operator: In
      values: [{{ quote . }}]
    {{- end }}
    {{- with $selector.matchExpressions }}
    {{- toYaml . | nindent 4 }}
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
{{- end -}}

{{/* CEL for one entry of a map that may be absent, as a list of one value or none. Takes the map's path and the key. */}}
{{- define "tunebridge.webhook.entry" -}}
{{- $map := index . 0 }}{{ $key := index . 1 -}}
(has({{ $map }}) && '{{ $key }}' in {{ $map }} ? [{{ $map }}['{{ $key }}']] : [])
{{- end -}}

{{/* CEL for whether an update changes such an entry. */}}
{{- define "tunebridge.webhook.changes" -}}
{{- $map := index . 0 }}{{ $key := index . 1 -}}
{{ include "tunebridge.webhook.entry" (list (print "object." $map) $key) }} != {{ include "tunebridge.webhook.entry" (list (print "oldObject." $map) $key) }}
{{- end -}}

{{- define "tunebridge.webhook.checkValues" -}}
{{- $hook := .Values.webhook -}}
{{- if and $hook.certManager (or $hook.secretName $hook.caBundle) -}}
{{- fail "webhook.certManager makes its own Secret; set either it, or webhook.secretName and webhook.caBundle" -}}
{{- end -}}
{{- if not (or $hook.certManager (and $hook.secretName $hook.caBundle)) -}}
{{- fail "the webhook needs a certificate; set webhook.certManager, or both webhook.secretName and webhook.caBundle" -}}
{{- end -}}
{{- if semverCompare "<1.28.0-0" .Capabilities.KubeVersion.Version -}}
{{- fail "the webhook needs Kubernetes 1.28: an older one drops matchConditions, and unrelated ConfigMaps would depend on it" -}}
{{- end -}}
{{- end -}}

{{- define "tunebridge.mutator.checkValues" -}}
{{- $selector := .Values.webhook.mutator.namespaceSelector -}}
{{- if not .Values.webhook.enabled -}}
{{- fail "the webhook serves the mutator; set webhook.enabled too" -}}
{{- end -}}
{{- $isNarrow := or $selector.matchLabels .Values.watchNamespace -}}
{{- range $selector.matchExpressions -}}
{{- $isNarrow = or $isNarrow (has .operator (list "In" "Exists")) -}}
{{- end -}}
{{- if not $isNarrow -}}
{{- fail "the mutator would act in every namespace; give webhook.mutator.namespaceSelector a label that a namespace must have" -}}
{{- end -}}
{{- if eq .Values.watchNamespace .Release.Namespace -}}
{{- fail "the mutator never acts in the release's namespace, which is all that watchNamespace allows; install it in another" -}}
{{- end -}}
{{- end -}}

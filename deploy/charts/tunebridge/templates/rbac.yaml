{{- $name := include "tunebridge.name" . }}
{{- $only := .Values.watchNamespace }}
{{- $writes := not .Values.dryRun }}
{{- $hyperShift := has "hypershift" .Values.discover }}
{{- /* FleetTunings, and what their selectors and layers need, lie outside any one namespace. */}}
{{- $rollsOut := and $writes (not $only) }}
{{- $kind := ternary "ClusterRole" "Role" (empty $only) }}
{{- /* These roles lie outside the release's namespace, where releases of one name would otherwise collide. */}}
{{- $roleName := printf "%s:%s" $name .Release.Namespace -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "tunebridge.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ $roleName }}
  {{- with $only }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "tunebridge.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, watch{{ if $writes }}, create, update, delete{{ end }}]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [{{ if $hyperShift }}get, {{ end }}list, watch]
  - apiGroups: [""]
    resources: [namespaces]
    {{- with $only }}
    resourceNames: [{{ quote . }}]
    {{- end }}
    verbs: [get{{ if or .Values.namespaceSelector $rollsOut }}, list, watch{{ end }}]
  {{- if $writes }}
  - apiGroups: [""]
    resources: [events]
    verbs: [get, create]
  {{- end }}
  {{- if $rollsOut }}
  - apiGroups: [tunebridge.dev]
    resources: [fleettunings, rolloutapprovals]
    verbs: [list, watch]
  - apiGroups: [tunebridge.dev]
    resources: [fleettunings/status]
    verbs: [update]
  {{- end }}
  {{- if $hyperShift }}
  - apiGroups: [hypershift.openshift.io]
    resources: [hostedcontrolplanes{{ if or (include "tunebridge.selectingShards" . | fromYaml).all $rollsOut }}, hostedclusters{{ end }}{{ if or $rollsOut (and .Values.machineConfigs (not $only)) }}, nodepools{{ end }}]
    verbs: [list, watch]
  {{- end }}
  {{- if has "cluster-api" .Values.discover }}
  - apiGroups: [cluster.x-k8s.io]
    resources: [clusters]
    verbs: [list, watch]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ $roleName }}
  {{- with $only }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "tunebridge.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $roleName }}
subjects:
  - kind: ServiceAccount
    name: {{ $name }}
    namespace: {{ .Release.Namespace | quote }}
{{- if $writes }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}-leader-election
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "tunebridge.labels" . | nindent 4 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}-leader-election
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "tunebridge.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ $name }}-leader-election
subjects:
  - kind: ServiceAccount
    name: {{ $name }}
    namespace: {{ .Release.Namespace | quote }}
{{- end }}

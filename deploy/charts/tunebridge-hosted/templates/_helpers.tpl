{{/* The same for every release, so that Helm refuses a second one: a node has room for one agent. */}}
{{- define "hosted.agent.name" -}}
tunebridge-agent
{{- end -}}

{{- define "hosted.agent.selector" -}}
app.kubernetes.io/name: tunebridge
app.kubernetes.io/component: agent
{{- end -}}

{{- define "hosted.agent.labels" -}}
{{ include "hosted.agent.selector" . }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end -}}

{{/* Empty during a revert, which leaves files and units alone. */}}
{{- define "hosted.agent.configSecret" -}}
{{- if not .Values.agent.revert }}{{ .Values.agent.configSecret }}{{ end -}}
{{- end -}}

{{- define "hosted.image" -}}
image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{- end -}}

{{/* Takes the root and what `lookup` found. Not empty if that is nothing, or is ours and OpenShift has not taken it over. */}}
{{- define "hosted.mayWrite" -}}
{{- $release := (first .).Release -}}
{{- $annotations := dig "metadata" "annotations" dict (last .) -}}
{{- $owner := list (get $annotations "meta.helm.sh/release-namespace") (get $annotations "meta.helm.sh/release-name") -}}
{{- $isTaken := regexMatch "(api-approved|release)\\.openshift\\.io" (keys $annotations | join " ") -}}
{{- if or (not (last .)) (and (deepEqual $owner (list $release.Namespace $release.Name)) (not $isTaken)) }}true{{ end -}}
{{- end -}}

{{- define "hosted.gate.selector" -}}
app.kubernetes.io/name: tunebridge
app.kubernetes.io/component: gate
{{- end -}}

{{- define "hosted.gate.labels" -}}
{{ include "hosted.gate.selector" . }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end -}}

{{/* For what would take the Tuneds with it. Neither Helm, Argo CD nor Flux then deletes it. */}}
{{- define "hosted.keep" -}}
helm.sh/resource-policy: keep
argocd.argoproj.io/sync-options: Prune=false,Delete=false
kustomize.toolkit.fluxcd.io/prune: disabled
{{- end -}}

{{- /* Not in crds/, so that an upgrade reaches them. One that is there already, and is not this release's, is left alone. */ -}}
{{- if and .Values.installCrds (not .Values.watchNamespace) (not .Values.dryRun) }}
{{- range $path, $_ := .Files.Glob "definitions/*.yaml" }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- $found := lookup $crd.apiVersion $crd.kind "" $crd.metadata.name }}
{{- $annotations := dig "metadata" "annotations" dict $found }}
{{- $owner := list (get $annotations "meta.helm.sh/release-namespace") (get $annotations "meta.helm.sh/release-name") }}
{{- if or (not $found) (deepEqual $owner (list $.Release.Namespace $.Release.Name)) }}
{{- $_ := set $crd.metadata "annotations" (dict "helm.sh/resource-policy" "keep") }}
{{- $_ := set $crd.metadata "labels" (dict "app.kubernetes.io/name" "tunebridge") }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
{{- end }}

{{- /* Not in crds/, so that an upgrade reaches ours, and so that we decide whose to leave alone. */ -}}
{{- if .Values.installCrds }}
{{- range $path, $_ := .Files.Glob "definitions/*.yaml" }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- if include "hosted.mayWrite" (list $ (lookup $crd.apiVersion $crd.kind "" $crd.metadata.name)) }}
{{- $_ := set $crd.metadata "annotations" (include "hosted.keep" $ | fromYaml) }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
{{- end }}

{{/* Short enough for a shard's name to follow it within 63 characters. */}}
{{- define "tunebridge.name" -}}
{{- $name := ternary .Release.Name (printf "%s-tunebridge" .Release.Name) (contains "tunebridge" .Release.Name) | replace "." "-" -}}
{{- if gt (len $name) 42 -}}
{{- printf "%s-%s" (trunc 33 $name) (sha256sum $name | trunc 8) -}}
{{- else -}}
{{- $name -}}
{{- end -}}
{{- end -}}

{{- define "tunebridge.selector" -}}
app.kubernetes.io/name: tunebridge
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/component: controller
{{- end -}}

{{- define "tunebridge.labels" -}}
{{ include "tunebridge.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end -}}

{{/* Refuses what the schema could refuse only with a message that names no fix. */}}
{{- define "tunebridge.checkValues" -}}
{{- if and .Values.watchNamespace .Values.namespaceSelector -}}
{{- fail "namespaceSelector must list all namespaces, which watchNamespace does not allow; set only one of them" -}}
{{- end -}}
{{- if and .Values.watchNamespace .Values.shards (has "hypershift" .Values.discover) -}}
{{- fail "shards must read HostedClusters in all namespaces, which watchNamespace does not allow; set only one of them" -}}
{{- end -}}
{{- $seen := dict -}}
{{- range .Values.shards -}}
{{- range $field, $value := . -}}
{{- $entry := printf "%s %q" $field $value -}}
{{- if hasKey $seen $entry -}}
{{- fail (printf "two shards have the %s; give each its own" $entry) -}}
{{- end -}}
{{- $_ := set $seen $entry true -}}
{{- end -}}
{{- end -}}
{{- end -}}

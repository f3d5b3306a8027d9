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

{{/* Under `all`: each shard's name, and its flag. */}}
{{- define "tunebridge.shards" -}}
{{- $all := list -}}
{{- if kindIs "slice" .Values.shards -}}
{{- range .Values.shards -}}
{{- $all = append $all (dict "name" .name "flag" (printf "--shard-selector=%s" .selector)) -}}
{{- end -}}
{{- else -}}
{{- $count := int .Values.shards -}}
{{- range until $count -}}
{{- $all = append $all (dict "name" (toString .) "flag" (printf "--shard=%d/%d" . $count)) -}}
{{- end -}}
{{- end -}}
{{- toYaml (dict "all" $all) -}}
{{- end -}}

{{/* Under `all`: the shards that select by labels. */}}
{{- define "tunebridge.selectingShards" -}}
{{- toYaml (dict "all" (ternary .Values.shards list (kindIs "slice" .Values.shards))) -}}
{{- end -}}

{{/* Refuses what the schema could refuse only with a message that names no fix. */}}
{{- define "tunebridge.checkValues" -}}
{{- if and .Values.watchNamespace .Values.namespaceSelector -}}
{{- fail "namespaceSelector must list all namespaces, which watchNamespace does not allow; set only one of them" -}}
{{- end -}}
{{- $selecting := (include "tunebridge.selectingShards" . | fromYaml).all -}}
{{- if and .Values.watchNamespace $selecting (has "hypershift" .Values.discover) -}}
{{- fail "shards with selectors must read HostedClusters in all namespaces, which watchNamespace does not allow; set only one of them" -}}
{{- end -}}
{{- $seen := dict -}}
{{- range $selecting -}}
{{- range $field, $value := . -}}
{{- $entry := printf "%s %q" $field $value -}}
{{- if hasKey $seen $entry -}}
{{- fail (printf "two shards have the %s; give each its own" $entry) -}}
{{- end -}}
{{- $_ := set $seen $entry true -}}
{{- end -}}
{{- end -}}
{{- end -}}

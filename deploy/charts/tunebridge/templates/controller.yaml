{{- /*
@reference charts The controller's pods
Replicas are spread over nodes and zones, and have a PodDisruptionBudget and a read-only root file system. They meet Pod
Security's `restricted` level, and name no user, as OpenShift's `restricted-v2` requires. The image runs as 65532, or as any
other user. Both charts refuse an unknown or malformed value.
*/ -}}
{{- include "tunebridge.checkValues" . }}
{{- $values := .Values }}
{{- $replicas := int $values.replicas }}
{{- /* A dry run takes no Lease, so a second replica would only repeat the first. */}}
{{- if $values.dryRun }}{{ $replicas = min 1 $replicas }}{{ end }}
{{- $image := printf "%s:%s" $values.image.repository ($values.image.tag | default .Chart.AppVersion) }}
{{- $installsAgent := and $values.installAgent (not $values.dryRun) }}
{{- $manifests := and $installsAgent $values.agentManifests }}
{{- /* Named for its text, so that a change replaces the pods. */}}
{{- $manifestsName := printf "%s-agent-%s" (include "tunebridge.name" .) (toString $manifests | sha256sum | trunc 8) }}
{{- with $manifests }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $manifestsName }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "tunebridge.labels" $ | nindent 4 }}
immutable: true
data:
  manifests.yaml: {{ toJson . }}
{{- end }}
{{- range $shard := (include "tunebridge.shards" . | fromYaml).all | default (list (dict "name" "" "flag" "")) }}
{{- $name := printf "%s-%s" (include "tunebridge.name" $) $shard.name | trimSuffix "-" }}
{{- /* The label is there without shards too, so that no Deployment's selector ever covers another's pods. */}}
{{- $selector := set (include "tunebridge.selector" $ | fromYaml) "tunebridge.dev/shard" $shard.name }}
{{- $labels := merge (include "tunebridge.labels" $ | fromYaml) $selector }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- toYaml $labels | nindent 4 }}
spec:
  replicas: {{ $replicas }}
  selector:
    matchLabels: {{- toYaml $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- mergeOverwrite (deepCopy ($values.podLabels | default dict)) $labels | toYaml | nindent 8 }}
      {{- with $values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "tunebridge.name" $ }}
      enableServiceLinks: false
      {{- /* No runAsUser: the image names a numeric user, and OpenShift admits only one of its own choosing. */}}
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: controller
          image: {{ quote $image }}
          imagePullPolicy: {{ $values.image.pullPolicy }}
          args:
            - run
            - --discover={{ join "," $values.discover }}
            {{- with $values.watchNamespace }}
            - --namespace={{ . }}
            {{- end }}
            {{- with $values.namespaceSelector }}
            - {{ printf "--namespace-selector=%s" . | quote }}
            {{- end }}
            {{- with $shard.flag }}
            - {{ quote . }}
            {{- end }}
            - --mode={{ $values.mode }}
            - --prune={{ $values.prune }}
            - --target-namespace={{ $values.targetNamespace }}
            - --nodepool-label={{ $values.nodepoolLabel }}
            {{- if $values.machineConfigs }}
            - --machine-configs
            {{- end }}
            - --prune-delay={{ $values.pruneDelay }}
            {{- if not (has (toString $values.pruneLimit) (list "" "<nil>")) }}
            - --prune-limit={{ $values.pruneLimit }}
            {{- end }}
            {{- with $values.pruneWindow }}
            - --prune-window={{ . }}
            {{- end }}
            - --adoption-delay={{ $values.adoptionDelay }}
            {{- range $flag, $value := dict "url" $values.prometheusUrl "token-file" $values.prometheusTokenFile "ca-file" $values.prometheusCaFile }}
            {{- with $value }}
            - {{ printf "--prometheus-%s=%s" $flag . | quote }}
            {{- end }}
            {{- end }}
            {{- if $installsAgent }}
            - --install-agent
            - --agent-image={{ $values.agentImage | default $image }}
            {{- with $values.agentSoak }}
            - --agent-soak={{ . }}
            {{- end }}
            {{- if $manifests }}
            - --agent-manifests=/etc/tunebridge/agent/manifests.yaml
            {{- end }}
            {{- end }}
            - {{ ternary "--dry-run" "--leader-elect" $values.dryRun }}
            - --log-level={{ $values.logLevel }}
            - --metrics-bind-address=:8080
            - --health-probe-bind-address=:8081
          env:
            {{- /* DNS lookups run in this pool. With the usual 4 threads, slow ones for dead clusters delay the rest. */}}
            - name: UV_THREADPOOL_SIZE
              value: "64"
            {{- /*
            Each connection has buffers of 16 and 64 KiB, and uses a page or two of each. glibc would cut them from memory
            that is resident already. jemalloc gives them pages of their own, and here returns free ones at once.
            */}}
            - name: LD_PRELOAD
              value: libjemalloc.so.2
            - name: MALLOC_CONF
              value: narenas:1,dirty_decay_ms:0,thp:never
          ports:
            - name: metrics
              containerPort: 8080
            - name: health
              containerPort: 8081
          startupProbe:
            httpGet:
              path: /healthz
              port: health
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet:
              path: /healthz
              port: health
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet:
              path: /readyz
              port: health
            timeoutSeconds: 5
          {{- with $values.resources }}
          resources: {{- toYaml . | nindent 12 }}
          {{- end }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
      {{- $volumes := dict }}
      {{- with $values.prometheusSecret }}{{ $_ := set $volumes "prometheus" (dict "secret" (dict "secretName" .)) }}{{ end }}
      {{- if $manifests }}{{ $_ := set $volumes "agent" (dict "configMap" (dict "name" $manifestsName)) }}{{ end }}
      {{- with $volumes }}
          volumeMounts:
            {{- range $volume, $_ := . }}
            - name: {{ $volume }}
              mountPath: /etc/tunebridge/{{ $volume }}
              readOnly: true
            {{- end }}
      volumes:
        {{- range $volume, $source := . }}
        - name: {{ $volume }}
          {{- toYaml $source | nindent 10 }}
        {{- end }}
      {{- end }}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- toYaml $selector | nindent 14 }}
        {{- end }}
      {{- with $values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- with $values.nodeSelector }}
      nodeSelector: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with $values.tolerations }}
      tolerations: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with $values.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
{{- if gt $replicas 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- toYaml $labels | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- toYaml $selector | nindent 6 }}
{{- end }}
{{- end }}

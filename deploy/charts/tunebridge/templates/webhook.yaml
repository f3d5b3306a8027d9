{{- if .Values.webhook.enabled }}
{{- include "tunebridge.webhook.checkValues" . }}
{{- $values := .Values }}
{{- $name := printf "%s-webhook" (include "tunebridge.name" .) }}
{{- $selector := include "tunebridge.webhook.selector" . }}
{{- $labels := include "tunebridge.webhook.labels" . }}
{{- $config := ternary $values.webhook.mutator.ensurerConfig "" $values.webhook.mutator.enabled }}
{{- $annotations := deepCopy ($values.podAnnotations | default dict) }}
{{- if $config }}
{{- /* The file is read once, so a change must replace the pods. */}}
{{- $_ := set $annotations "checksum/ensurer-config" (sha256sum $config) }}
{{- end }}
{{- $resources := deepCopy ($values.resources | default dict) }}
{{- if and $values.webhook.mutator.enabled $values.webhook.mutator.memoryLimit }}
{{- $_ := mergeOverwrite $resources (dict "limits" (dict "memory" $values.webhook.mutator.memoryLimit)) }}
{{- end }}
{{- $digests := list (include "tunebridge.webhook.poolsPath" . | sha256sum) }}
{{- if $values.webhook.mutator.enabled }}
{{- $digests = append $digests (include "tunebridge.mutator.path" . | sha256sum) }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "tunebridge.webhook.workload" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- $labels | nindent 4 }}
spec:
  replicas: 2
  selector:
    matchLabels: {{- $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- mergeOverwrite (deepCopy ($values.podLabels | default dict)) (fromYaml $labels) | toYaml | nindent 8 }}
      {{- with $annotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: webhook
          image: {{ printf "%s:%s" $values.image.repository ($values.image.tag | default .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ $values.image.pullPolicy }}
          args:
            - webhook
            - --port=9443
            - --cert-dir=/etc/tunebridge/tls
            - --path-digests={{ join "," $digests }}
            {{- with $values.watchNamespace }}
            - --namespace={{ . }}
            {{- end }}
            - --target-namespace={{ $values.targetNamespace }}
            {{- if $values.webhook.openshift }}
            - --openshift
            {{- end }}
            {{- with $values.webhook.ignore }}
            - --ignore={{ join "," . }}
            {{- end }}
            {{- if $config }}
            - --ensurer-config=/etc/tunebridge/ensurer/ensurer.yaml
            {{- end }}
            {{- if $values.webhook.mutator.allowProgramKeys }}
            - --allow-program-keys
            {{- end }}
            {{- if $values.webhook.mutator.nodeProfilesOnly }}
            - --node-profiles-only
            {{- end }}
            - --log-level={{ $values.logLevel }}
            - --health-probe-bind-address=:8081
          ports:
            - name: https
              containerPort: 9443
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
          {{- if semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version }}
          {{- /* Requests still come until every API server has seen the endpoint go. */}}
          lifecycle:
            preStop:
              sleep:
                seconds: 5
          {{- end }}
          {{- with $resources }}
          resources: {{- toYaml . | nindent 12 }}
          {{- end }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - name: tls
              mountPath: /etc/tunebridge/tls
              readOnly: true
            {{- if $config }}
            - name: ensurer
              mountPath: /etc/tunebridge/ensurer
              readOnly: true
            {{- end }}
      volumes:
        - name: tls
          secret:
            secretName: {{ $values.webhook.secretName | default (printf "%s-tls" $name) | quote }}
        {{- if $config }}
        - name: ensurer
          configMap:
            name: {{ $name }}-ensurer
        {{- end }}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- $selector | nindent 14 }}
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
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "tunebridge.webhook.workload" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- $labels | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- $selector | nindent 6 }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- $labels | nindent 4 }}
spec:
  selector: {{- $selector | nindent 4 }}
  ports:
    - name: https
      port: 443
      targetPort: https
{{- end }}

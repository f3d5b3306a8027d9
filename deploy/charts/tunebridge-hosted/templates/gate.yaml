{{- $gate := .Values.gate }}
{{- if $gate.enabled }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tunebridge-gate
  namespace: {{ .Values.targetNamespace | quote }}
  labels: {{- include "hosted.gate.labels" . | nindent 4 }}
spec:
  replicas: {{ int $gate.replicas }}
  selector:
    matchLabels: {{- include "hosted.gate.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "hosted.gate.labels" . | nindent 8 }}
    spec:
      serviceAccountName: tunebridge-gate
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: gate
          {{- include "hosted.image" . | nindent 10 }}
          args:
            - gate
            - --target-namespace={{ .Values.targetNamespace }}
            - --nodepool-label={{ .Values.nodepoolLabel }}
            - --leader-elect
            - --log-level={{ .Values.logLevel }}
            - --metrics-bind-address=:8080
            - --health-probe-bind-address=:8081
          env:
            # The image's pool is sized for the controller.
            - name: UV_THREADPOOL_SIZE
              value: "4"
          ports:
            - name: metrics
              containerPort: 8080
            - name: health
              containerPort: 8081
          startupProbe:
            httpGet: {path: /healthz, port: health}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            timeoutSeconds: 5
          {{- with $gate.resources }}
          resources: {{- toYaml . | nindent 12 }}
          {{- end }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "hosted.gate.selector" . | nindent 14 }}
      nodeSelector: {{- merge (dict "kubernetes.io/os" "linux") ($gate.nodeSelector | default dict) | toYaml | nindent 8 }}
      {{- with $gate.tolerations }}
      tolerations: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with $gate.priorityClassName }}
      priorityClassName: {{ . | quote }}
      {{- end }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ . | quote }}
        {{- end }}
      {{- end }}
---
# It only spaces evictions out: one pod may go even if it is the only one, and so may any that is not ready.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: tunebridge-gate
  namespace: {{ .Values.targetNamespace | quote }}
  labels: {{- include "hosted.gate.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "hosted.gate.selector" . | nindent 6 }}
{{- end }}

{{- $agent := .Values.agent }}
{{- if and $agent.revert $agent.dryRun }}
{{- fail "agent.revert changes the nodes, which agent.dryRun forbids; set agent.dryRun=false with it" }}
{{- end }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ include "hosted.agent.name" . }}
  namespace: {{ .Values.targetNamespace | quote }}
  labels: {{- include "hosted.agent.labels" . | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "hosted.agent.selector" . | nindent 6 }}
  # Long enough for an agent that cannot start to stop the update.
  minReadySeconds: 10
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      # Two agents on a node would take each other's values for originals.
      maxSurge: 0
      maxUnavailable: {{ ternary "100%" "10%" $agent.revert }}
  template:
    metadata:
      labels: {{- include "hosted.agent.labels" . | nindent 8 }}
    spec:
      serviceAccountName: {{ include "hosted.agent.name" . }}
      # Sysctls of these three namespaces are those of the process that opens them.
      hostNetwork: true
      hostIPC: true
      hostPID: true
      dnsPolicy: Default
      enableServiceLinks: false
      {{- with $agent.priorityClassName }}
      priorityClassName: {{ . | quote }}
      {{- end }}
      nodeSelector: {{- merge (dict "kubernetes.io/os" "linux") ($agent.nodeSelector | default dict) | toYaml | nindent 8 }}
      tolerations:
        - operator: Exists
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ . | quote }}
        {{- end }}
      {{- end }}
      {{- if $agent.revert }}
      # The pod turns ready only once the revert has succeeded.
      initContainers:
        - name: revert
          {{- include "hosted.agent.container" . | nindent 10 }}
      terminationGracePeriodSeconds: 1
      containers:
        - name: reverted
          {{- include "hosted.image" . | nindent 10 }}
          command: [sleep, infinity]
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
      {{- else }}
      containers:
        - name: agent
          {{- include "hosted.agent.container" . | nindent 10 }}
          {{- $health := dict "host" "127.0.0.1" "port" (int $agent.healthPort) "path" "/healthz" | toJson }}
          # Without it, a pod would be Ready before its agent has so much as opened the state file.
          startupProbe:
            httpGet: {{ $health }}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {{ $health }}
            periodSeconds: 30
            timeoutSeconds: 10
            failureThreshold: 4
      {{- end }}
      volumes:
        {{- range include "hosted.agent.hostPaths" . | fromYamlArray }}
        - name: {{ .name }}
          hostPath:
            path: {{ .path }}
            type: {{ .type }}
        {{- end }}

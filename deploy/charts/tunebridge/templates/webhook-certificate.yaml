{{- if and .Values.webhook.enabled .Values.webhook.certManager }}
{{- $name := printf "%s-webhook" (include "tunebridge.name" .) }}
{{- $labels := include "tunebridge.webhook.labels" . }}
{{- /* A lasting authority signs the serving certificate, so that a renewal does not race the change of caBundle. */}}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: {{ $name }}-self-signed
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- $labels | nindent 4 }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: {{ $name }}-ca
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- $labels | nindent 4 }}
spec:
  isCA: true
  commonName: {{ $name }}-ca
  duration: 87600h
  secretName: {{ $name }}-ca
  privateKey:
    rotationPolicy: Never
  issuerRef:
    kind: Issuer
    name: {{ $name }}-self-signed
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- $labels | nindent 4 }}
spec:
  ca:
    secretName: {{ $name }}-ca
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- $labels | nindent 4 }}
spec:
  dnsNames:
    - {{ $name }}.{{ .Release.Namespace }}.svc
  secretName: {{ $name }}-tls
  issuerRef:
    kind: Issuer
    name: {{ $name }}
{{- end }}

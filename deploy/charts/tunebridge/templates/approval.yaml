{{- if and (not .Values.watchNamespace) (not .Values.dryRun) }}
{{- $name := include "tunebridge.name" . -}}
# Bound to nobody. With it a user can approve any stage, and can edit no FleetTuning.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ printf "%s:%s:approver" $name .Release.Namespace }}
  labels: {{- include "tunebridge.labels" . | nindent 4 }}
rules:
  - apiGroups: [tunebridge.dev]
    resources: [fleettunings]
    verbs: [get, list, watch]
  - apiGroups: [tunebridge.dev]
    resources: [rolloutapprovals]
    verbs: [get, list, watch, create, patch, delete]
{{- /* By version, since `helm template` knows no server's kinds. */}}
{{- if semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version }}
{{- $policy := printf "%s-approver.%s" $name .Release.Namespace }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $policy }}
  labels: {{- include "tunebridge.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [tunebridge.dev]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [rolloutapprovals]
  validations:
    # The garbage collector and others may still change its metadata.
    - expression: >-
        object.spec.approver == request.userInfo.username
        || (request.operation == 'UPDATE' && object.spec == oldObject.spec)
      reason: Forbidden
      messageExpression: "'spec.approver must be your own name, ' + request.userInfo.username"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $policy }}
  labels: {{- include "tunebridge.labels" . | nindent 4 }}
spec:
  policyName: {{ $policy }}
  validationActions: [Deny]
{{- end }}
{{- end }}

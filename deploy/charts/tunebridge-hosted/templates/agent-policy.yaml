{{- $name := include "hosted.agent.name" . }}
{{- $annotations := list "tuned.openshift.io/bootcmdline" "tuned.openshift.io/bootcmdline-deps" "tunebridge.dev/content-hash" }}
{{- $labels := list }}
{{- $taint := and (not .Values.agent.revert) .Values.agent.startupTaint }}
{{- if include "hosted.agent.configSecret" . }}
{{- $annotations = concat $annotations (list "checksum/cloud-config-data" "node.machine.sapcloud.io/update-failed-reason") }}
{{- $labels = list "worker.gardener.cloud/kubernetes-version" "node.machine.sapcloud.io/update-result" }}
{{- else if .Values.agent.revert }}
{{- $annotations = append $annotations "checksum/cloud-config-data" }}
{{- end }}
# All agents share one ServiceAccount, so RBAC alone would let any node write for any other.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "hosted.agent.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE, DELETE]
        resources: [nodes, nodes/status, events]
      - apiGroups: [tuned.openshift.io]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE, DELETE]
        resources: [profiles, profiles/status]
  matchConditions:
    - name: is-an-agent
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Values.targetNamespace }}:{{ $name }}'
  variables:
    - name: node
      expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'][?0].orValue('')
    - name: subject
      expression: "dyn(request.operation == 'DELETE' ? oldObject : object)"
    - name: isNode
      expression: request.resource.resource == 'nodes'
    - name: editsNode
      expression: variables.isNode && request.operation == 'UPDATE' && request.?subResource.orValue('') == ''
    {{- if $taint }}
    - name: specs
      expression: "[dyn(oldObject).?spec.orValue({}), dyn(object).?spec.orValue({})]"
    - name: onlyLosesTaint
      expression: >-
        variables.specs.all(spec, spec.all(key, key == 'taints' || variables.specs[0][?key] == variables.specs[1][?key]))
        && variables.specs[1].?taints.orValue([])
        == variables.specs[0].?taints.orValue([]).filter(taint, taint.key != '{{ $taint }}')
    {{- end }}
  validations:
    - expression: variables.node != ''
      reason: Forbidden
      message: this token names no node; an agent must use the token of its own pod
    - expression: >-
        request.resource.resource == 'events'
        ? variables.subject.involvedObject.?kind.orValue('') == 'Node'
        && variables.subject.involvedObject.?name.orValue('') == variables.node
        : variables.subject.metadata.name == variables.node
      reason: Forbidden
      messageExpression: "'the agent of ' + variables.node + ' may write only about its own node'"
    - expression: "!variables.isNode || variables.editsNode"
      reason: Forbidden
      message: an agent may not create or delete its Node, or change its status
    - expression: >-
        !variables.editsNode
        || ({{ if $taint }}({{ end }}dyn(object).?spec == dyn(oldObject).?spec{{ if $taint }} || variables.onlyLosesTaint){{ end }}
        && dyn(object.metadata).?ownerReferences == dyn(oldObject.metadata).?ownerReferences
        && dyn(object.metadata).?finalizers == dyn(oldObject.metadata).?finalizers)
      reason: Forbidden
      message: an agent may not change its Node's spec, owners or finalizers{{ with $taint }}, except to remove the taint {{ . }}{{ end }}
    {{- range $field, $keys := dict "annotations" $annotations "labels" $labels }}
    - expression: >-
        !variables.editsNode
        || [object.metadata.?{{ $field }}.orValue({}), oldObject.metadata.?{{ $field }}.orValue({})].all(side, side.all(key,
        key in {{ toJson $keys }} || object.metadata.?{{ $field }}[?key] == oldObject.metadata.?{{ $field }}[?key]))
      reason: Forbidden
      message: an agent may change no {{ $field }} of its Node{{ with $keys }} but {{ join ", " . }}{{ end }}
    {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels: {{- include "hosted.agent.labels" . | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]

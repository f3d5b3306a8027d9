# All that tunebridge needs in a hosted cluster that it writes to.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: tunebridge
  namespace: openshift-cluster-node-tuning-operator
rules:
  - apiGroups: [tuned.openshift.io]
    resources: [tuneds]
    verbs: [list, watch, create, update, delete]
  - apiGroups: [tuned.openshift.io]
    resources: [profiles]
    verbs: [list, watch]
  # The namespace's UID identifies the cluster, by whatever address it is reached.
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [openshift-cluster-node-tuning-operator]
    verbs: [get]

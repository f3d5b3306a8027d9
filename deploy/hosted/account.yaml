# For a hosted cluster, together with role-write.yaml or role-observe.yaml.
apiVersion: v1
kind: Namespace
metadata:
  name: openshift-cluster-node-tuning-operator
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: tunebridge
  namespace: openshift-cluster-node-tuning-operator
automountServiceAccountToken: false
---
# Kubernetes fills in the keys `token` and `ca.crt`. The token is valid until this Secret is deleted.
apiVersion: v1
kind: Secret
metadata:
  name: tunebridge-token
  namespace: openshift-cluster-node-tuning-operator
  annotations:
    kubernetes.io/service-account.name: tunebridge
type: kubernetes.io/service-account-token
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: tunebridge
  namespace: openshift-cluster-node-tuning-operator
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: tunebridge
subjects:
  - kind: ServiceAccount
    name: tunebridge
    namespace: openshift-cluster-node-tuning-operator
---
# Without this, Tuneds are still written, but status says that nodes cannot be seen.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tunebridge:openshift-cluster-node-tuning-operator
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: tunebridge:openshift-cluster-node-tuning-operator
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: tunebridge:openshift-cluster-node-tuning-operator
subjects:
  - kind: ServiceAccount
    name: tunebridge
    namespace: openshift-cluster-node-tuning-operator

# All that `tunebridge wait` needs. Apply it in the StatefulSet's namespace.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: database
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: tunebridge-wait
rules:
  - apiGroups: [""]
    resources: [pods, configmaps]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: tunebridge-wait
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: tunebridge-wait
subjects:
  - kind: ServiceAccount
    name: database

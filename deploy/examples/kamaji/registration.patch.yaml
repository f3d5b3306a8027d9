# kubectl patch secret -n clusters example-admin-kubeconfig --patch-file registration.patch.yaml
# Kamaji keeps labels and annotations that others put on its Secrets.
metadata:
  labels:
    tunebridge.dev/kubeconfig: "true"
  annotations:
    # This key leads to the control plane's Service; admin.conf leads to its public address.
    tunebridge.dev/kubeconfig-key: admin.svc

# Every Cluster is a cluster, reached with the admin kubeconfig in its Secret <name>-kubeconfig.
discover: [cluster-api]
# Only in namespaces that opt in, as namespace.yaml does.
namespaceSelector: tuning=enabled

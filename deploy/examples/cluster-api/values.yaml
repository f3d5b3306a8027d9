# Every Cluster is a cluster, reached with the admin kubeconfig in its Secret <name>-kubeconfig.
discover: [cluster-api]
# Only in namespaces that opt in, as namespace.yaml does.
namespaceSelector: tuning=enabled
# The Node label that names a node's pool. hosted-values.yaml has the same, and machine-deployment.patch.yaml gives it to nodes.
nodepoolLabel: node.cluster.x-k8s.io/pool

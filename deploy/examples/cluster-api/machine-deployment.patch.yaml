# kubectl patch machinedeployment -n clusters example-workers --type merge --patch-file machine-deployment.patch.yaml
# Cluster API copies the label to each Machine and on to its Node, also to those that exist, and replaces none.
# It does so only for a few domains, of which node.cluster.x-k8s.io is one.
# With a ClusterClass, put it in the Cluster's spec.topology.workers.machineDeployments[].metadata.labels instead.
# It arrives a moment after the Node. To have it there from the start, also give it to the kubelet, as ../kamaji/join.yaml does.
spec:
  template:
    metadata:
      labels:
        node.cluster.x-k8s.io/pool: workers

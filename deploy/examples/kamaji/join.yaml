# Kamaji makes no nodes, so each labels itself. Fill in the variables with envsubst, then: kubeadm join --config join.yaml
# "kubeadm token create --print-join-command" prints their values.
# The kubelet sets labels only when it creates its Node. For one that has joined already:
#   kubectl label node NAME node.cluster.x-k8s.io/pool=workers
# Where Cluster API makes the nodes, use ../cluster-api/machine-deployment.patch.yaml instead.
apiVersion: kubeadm.k8s.io/v1beta4
kind: JoinConfiguration
discovery:
  bootstrapToken:
    apiServerEndpoint: ${ENDPOINT}
    token: ${TOKEN}
    caCertHashes:
      - ${CA_HASH}
nodeRegistration:
  kubeletExtraArgs:
    # A kubelet may not give itself most labels under kubernetes.io and k8s.io, such as node-role.kubernetes.io/worker.
    - name: node-labels
      value: node.cluster.x-k8s.io/pool=workers

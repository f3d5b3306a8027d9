# Kamaji's kubeconfig Secrets register once they are labelled: see registration.patch.yaml.
discover: [secrets]
# The Node label that names a node's pool. hosted-values.yaml has the same, and join.yaml gives it to nodes.
nodepoolLabel: node.cluster.x-k8s.io/pool

# For the chart tunebridge-hosted, in each hosted cluster. The label must be that of values.yaml.
nodepoolLabel: node.cluster.x-k8s.io/pool

# Tuning for the NodePool clusters/workers of the HostedCluster clusters/example. It goes in the control plane's
# namespace. HyperShift makes such an object from a NodePool's spec.tuningConfig, unless NodeTuning is disabled:
# then it ignores that field, and you write this one yourself.
apiVersion: v1
kind: ConfigMap
metadata:
  name: example-network
  namespace: clusters-example
  labels:
    hypershift.openshift.io/tuned-config: "true"
    # HyperShift deletes ConfigMaps with this label together with their pool.
    hypershift.openshift.io/nodePool: workers
  annotations:
    hypershift.openshift.io/nodePool: clusters/workers
data:
  tuning: |
    apiVersion: tuned.openshift.io/v1
    kind: Tuned
    metadata:
      name: network
    spec:
      profile:
        - name: network
          data: |
            [main]
            include=openshift-node
            [sysctl]
            net.core.somaxconn=8192
      recommend:
        - profile: network
          priority: 20

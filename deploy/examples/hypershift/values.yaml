# Every HostedControlPlane is a cluster, reached with the admin kubeconfig that HyperShift keeps beside it.
discover: [hypershift]
# Writes where spec.capabilities.disabled has NodeTuning. Elsewhere the Node Tuning Operator writes, and we observe.
mode: auto

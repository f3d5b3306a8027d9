apiVersion: v2
name: tunebridge-hosted
description: Applies kernel tuning on every node of a hosted cluster
type: application
version: 0.1.0
appVersion: 0.1.0
# The first with admission policies, and with the node's name in a pod's token.
kubeVersion: ">=1.30.0-0"

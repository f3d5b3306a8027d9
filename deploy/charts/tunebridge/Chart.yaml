apiVersion: v2
name: tunebridge
description: Carries kernel tuning from a management cluster to every hosted cluster
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"

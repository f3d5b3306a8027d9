apiVersion: v1
kind: Namespace
metadata:
  name: clusters
  labels:
    tuning: enabled

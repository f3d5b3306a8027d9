# Add: --set-file webhook.mutator.ensurerConfig=deploy/examples/gardener/ensurer.yaml
webhook:
  enabled: true
  certManager: true
  mutator:
    enabled: true
    namespaceSelector:
      matchLabels:
        shoot.gardener.cloud/provider: metal

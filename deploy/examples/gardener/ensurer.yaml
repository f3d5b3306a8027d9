# Leaves all that concerns the cloud to an external cloud controller manager.
# Kubernetes 1.33 removed --cloud-provider from the API server: from that version on, leave kubeApiServer out.
apiVersion: tunebridge.dev/v1alpha1
kind: EnsurerConfig
kubeApiServer:
  flags: &external
    set: [--cloud-provider=external]
    remove: [--cloud-config]
kubeControllerManager:
  flags: *external
kubelet:
  flags: *external

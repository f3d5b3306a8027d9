# Leaves all that concerns the cloud to an external cloud controller manager.
apiVersion: tunebridge.dev/v1alpha1
kind: EnsurerConfig
kubeApiServer:
  # It needs neither flag, and from Kubernetes 1.33 on it does not start with one.
  flags:
    remove: [--cloud-provider, --cloud-config]
kubeControllerManager:
  flags: &external
    set: [--cloud-provider=external]
    remove: [--cloud-config]
kubelet:
  flags: *external

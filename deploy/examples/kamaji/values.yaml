# Kamaji's kubeconfig Secrets register once they are labelled: see registration.patch.yaml.
discover: [secrets]

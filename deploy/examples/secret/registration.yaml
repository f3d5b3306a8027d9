# Fill in the variables with envsubst. CA (in base64) and TOKEN come from the Secret in deploy/hosted/account.yaml.
apiVersion: v1
kind: Secret
metadata:
  name: example
  namespace: clusters
  labels:
    tunebridge.dev/kubeconfig: "true"
stringData:
  kubeconfig: |
    apiVersion: v1
    kind: Config
    current-context: example
    contexts:
      - name: example
        context: {cluster: example, user: tunebridge}
    clusters:
      - name: example
        cluster:
          server: ${SERVER}
          certificate-authority-data: ${CA}
    users:
      - name: tunebridge
        user:
          token: ${TOKEN}

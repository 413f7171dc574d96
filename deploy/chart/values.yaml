# No image is published. Make one with `cargo xtask image`, and name it here.
image:
  repository: quarterdeck
  # By default, the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# The keys of a policy file. A change reaches the running pods without a restart.
policy: {}

# Only report. The account then has no right to write anything but Events.
audit: false

replicas: 2

# Of /healthz, /readyz and /metrics.
port: 9477

resources:
  requests:
    cpu: 10m
    memory: 64Mi
  limits:
    memory: 384Mi

# The user and group. With null they are the image's, or on OpenShift the namespace's. OpenShift ignores this value.
user: 65532

priorityClassName: system-cluster-critical

nodeSelector:
  kubernetes.io/os: linux

# Added to those of the usual control-plane taints and of the policy's taint.
tolerations: []

podAnnotations: {}

# A ServiceMonitor and a PrometheusRule. They need the Prometheus operator.
monitoring:
  enabled: false
  # The labels by which your Prometheus selects them.
  labels: {}

# For `helm template`. With `helm install`, use --create-namespace.
renderNamespace: false

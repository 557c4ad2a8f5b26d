image:
  # Build it from deploy/Dockerfile, and push it to your registry.
  repository: databus
  # The chart's appVersion by default.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# A Secret that you make, with the keys `database` (a postgres:// URL), `admin-token` and
# `metrics-token`. Every key is a file in /etc/databus/secrets, so documents can name further ones
# as ${file:/etc/databus/secrets/KEY}.
secret: databus

# For both kinds of server, as in a container's spec.
env: []
envFrom: []
volumes: []
volumeMounts: []

serviceAccount:
  # Such as those that give the pods a cloud role.
  annotations: {}

router:
  replicas: 3
  # Seconds between SIGTERM and SIGKILL.
  drainSeconds: 60
  maxUnavailable: 1
  # A router runs a worker for each core that it may use: every core of the node, without a limit.
  args: [--workers=2]
  resources:
    requests: { cpu: 2, memory: 1Gi }
    limits: { memory: 4Gi }
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []

api:
  # In place of image.tag. In an upgrade, it keeps these at the old version until the routers are new.
  tag: ""
  replicas: 2
  drainSeconds: 30
  maxUnavailable: 1
  args: []
  # A Secret of type kubernetes.io/tls makes it serve HTTPS.
  tlsSecret: ""
  serviceType: ClusterIP
  resources:
    requests: { cpu: 250m, memory: 512Mi }
    limits: { memory: 4Gi }
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []

# For the Prometheus Operator.
podMonitor:
  enabled: false
  labels: {}
  interval: 15s
  # How to check the API's certificate, if it has one.
  tlsConfig: {}

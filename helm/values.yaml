# Kafka and Redis are yours to run. Secrets are only named here, never held.

image:
  # Build the repository's Dockerfile, and push it to your own registry.
  repository: crashmill
  # The chart's appVersion, if empty.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

kafka:
  # KEDA connects from its own namespace, so with autoscaling give full names.
  brokers: kafka:9092
  topicPrefix: crashes
  # Of each topic that crashmill creates.
  partitions: 12
  group: crashmill
  tls:
    enabled: false
    # A Secret with ca.crt, for a private authority.
    caSecret: ""
    # A Secret with tls.crt and tls.key, if Kafka asks for a certificate.
    clientSecret: ""
  sasl:
    # PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512.
    mechanism: ""
    # A Secret with username and password.
    secret: ""
  # Other librdkafka properties.
  properties: {}

redis:
  # Such as redis://redis:6379. The password goes in existingSecret.
  url: ""

store:
  # Such as s3://bucket/prefix. If empty, the store is a volume that every pod mounts.
  url: ""
  existingClaim: ""
  storageClass: ""
  accessMode: ReadWriteMany
  size: 20Gi
  # Many shared volumes ignore fsGroup, so an init container, which runs as root, hands a volume
  # that root owns to the pods' user. Turn it off where the namespace forbids that.
  setOwner: true

# Required: a Secret whose keys are variables. It must have CRASHMILL_USER_KEY, and may have
# CRASHMILL_REDIS_PASSWORD, CRASHMILL_UPLOAD_TOKEN, CRASHMILL_CLIENT_KEY, CRASHMILL_WRITE_TOKEN,
# CRASHMILL_WEBHOOK, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
existingSecret: ""

# Symbol servers, each KIND=URL.
sources: []
# The text of a rules file.
rules: ""
# The most MiB for converting one debug file. A pod's memory limit is worked out so that all the
# conversions that it can run at once fit. If you set a lower limit, they share what it leaves.
convertMemory: 1024

# For every pod. Any flag is also a variable, such as CRASHMILL_REDIS_CA.
env: {}
extraVolumes: []
extraVolumeMounts: []
nodeSelector: {}
tolerations: []
affinity: {}
podAnnotations: {}

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

worker:
  # Ignored with autoscaling.
  replicas: 2
  # Set here, because with no CPU limit a worker would count the whole node's CPUs.
  threads: 2
  exactlyOnce: false
  extraArgs: []
  resources:
    requests: {cpu: "1", memory: 512Mi}

intake:
  enabled: true
  replicas: 2
  # Takes profile sessions on port 8081.
  grpc: false
  serviceType: ClusterIP
  # Each pod has a volume for the reports that it takes while Kafka is down.
  spool:
    mebibytes: 1024
    # Make it twice the spool. It counts only at the first install: see docs/operations.md.
    volumeSize: 2048Mi
    storageClass: ""
  extraArgs: []
  # It converts one upload for each CPU, so it always gets a CPU limit: 2, or its request if higher.
  resources:
    requests: {cpu: 250m, memory: 512Mi}

reprocess:
  enabled: true
  extraArgs: []
  resources:
    requests: {cpu: 100m, memory: 512Mi}

# The ingester and the page, on one volume. All who can reach the Service can read the page.
groups:
  enabled: true
  # Where people open the page, if not through a forwarded port.
  pageUrl: ""
  # 0 keeps every crash.
  retentionDays: 0
  # It counts only at the first install.
  volumeSize: 20Gi
  storageClass: ""
  # For the ingester, and for the page.
  extraArgs: []
  pageArgs: []
  # For each of the two.
  resources:
    requests: {cpu: 100m, memory: 256Mi}

disruptionBudget:
  enabled: true
  maxUnavailable: 1

# Needs KEDA.
autoscaling:
  enabled: false
  minReplicas: 2
  # Workers past the input topic's partitions would have nothing to do.
  maxReplicas: 12
  # Unread reports for each worker.
  lagThreshold: 10000

monitoring:
  # These two need the Prometheus operator.
  serviceMonitor: false
  # The rules cover every release that Prometheus scrapes, so one release is enough.
  alerts: false
  # For both, as your Prometheus selects them.
  labels: {}
  # A ConfigMap, labelled for Grafana's sidecar.
  dashboard: false

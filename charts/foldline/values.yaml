# These defaults suit a small cluster with no GPU. docs/operating.md says how to size a larger one.

# Built from deploy/Dockerfile, and pushed where the cluster can pull it.
image:
  repository: foldline
  tag: ""  # by default, the chart's appVersion
  pullPolicy: IfNotPresent
imagePullSecrets: []

# The all-atom engine of jobs that name none: tmol, or pyrosetta with an image that holds your licensed copy.
engine: tmol

# Each service is a Deployment. What it leaves out comes from serviceDefaults.
services:
  orchestrator:
    resources: {requests: {memory: 512Mi}, limits: {memory: 4Gi}}
  search:
    mounts: [databases]
  geometry:
    mounts: [languageModel]
    usesGpu: true
    resources: {requests: {memory: 2Gi}, limits: {memory: 10Gi}}
  folding:
    resources: {requests: {cpu: 250m, memory: 1536Mi}, limits: {cpu: 1, memory: 6Gi}}
    drainSeconds: 120
  accuracy: {}
  refinement: {}
  trrefine:
    resources: {limits: {memory: 8Gi}}
  disorder:
    mounts: [languageModel]
    resources: {requests: {memory: 1536Mi}, limits: {memory: 6Gi}}

serviceDefaults:
  replicas: 1  # the orchestrator has one, and folding's follow `scaling`
  # Threads and workers follow limits.cpu.
  resources:
    requests: {cpu: 100m, memory: 512Mi}
    limits: {cpu: 2, memory: 6Gi}
  drainSeconds: 30  # for running tasks to finish when a pod leaves; any that do not are run elsewhere
  mounts: []
  usesGpu: false
  env: {}  # further FOLDLINE_ settings, or any variable
  nodeSelector: {}
  tolerations: []
  affinity: {}

# For the services that have usesGpu. A pod that has a GPU and cannot use it exits with the cause.
gpu:
  enabled: false
  imageTag: ""  # by default, the image's tag and -cuda
  resource: nvidia.com/gpu
  nodeSelector: {}
  tolerations:
    - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}

# Any volume source, such as {persistentVolumeClaim: {claimName: esm}}. Both are mounted read-only.
languageModel:
  volume: {}  # with ESM-2's three files. Without one, each pod that needs them downloads 2.6 GB,
              # and requests 4Gi of ephemeral storage.
  path: ""  # their directory within it
databases:
  volume: {}
  paths: []  # within it, in the order of searching. Requests choose among them by their last part.
  msaServer: ""  # a ColabFold server, which then receives the searched sequences

# Who sets the number of folding pods: the orchestrator from its queue, a CPU HPA, or you with `kubectl scale`.
scaling:
  mode: queue  # queue, hpa or manual
  minReplicas: 1
  maxReplicas: 3
  cooldownSeconds: 300
  tasksPerWorker: 2  # queue
  cpuUtilization: 0  # hpa, in percent of the CPU request. 0 targets half of the CPU limit.

jobs:
  concurrent: 16
  maxUnfinished: 1000
  maxUploadMb: 1024
  retentionDays: 0  # 0 keeps them for ever
  patienceSeconds: 1800  # how long a job waits for an unavailable stage, store or PostgreSQL

# The chart generates a token, the passwords of its own PostgreSQL and store, and the secret in the gateway's URL, and
# keeps them across upgrades. Tools that only render the chart cannot keep them: make a Secret with `token`,
# `postgresql`, `store` and `gateway`, and name it.
existingSecret: ""

tls:
  # A Secret with tls.crt, tls.key and ca.crt, valid for RELEASE-foldline and RELEASE-foldline-SERVICE.
  secret: ""

service:
  type: ClusterIP
  port: 50051
  annotations: {}

# The site and the HTTP API. docs/web.md explains each setting.
web:
  enabled: false
  replicas: 1
  hosts: []  # the names that browsers use for it, apart from localhost and the Service's. Others are refused.
  maxRequestMb: 256
  service: {type: ClusterIP, port: 80, annotations: {}}
  ingress:
    enabled: false  # with a rule for each of `hosts`
    className: ""
    tlsSecret: ""  # without it, set up TLS through `annotations`, or users' tokens cross the network unencrypted
    annotations: {}
  # For a proxy that signs users in. Without one, users sign in with tokens.
  proxy:
    userHeader: ""  # such as X-Forwarded-User. It requires `networks` or `secret`.
    networks: []  # the proxy's addresses, such as 192.0.2.0/24
    secret: ""  # a Secret whose `secret` the proxy sends as X-Foldline-Proxy-Secret
    administrators: []
  resources:
    requests: {cpu: 50m, memory: 256Mi}
    limits: {cpu: 1, memory: 2Gi}
  env: {}

# A web form in and e-mail out, for CAMEO and CASP. docs/gateway.md explains each setting.
gateway:
  enabled: false
  urlSecret: true  # the form is then at /submit/SECRET
  networks: []  # senders' addresses, such as 192.0.2.0/24. One of the two is needed; with both, both must hold.
  mailDomains: []  # needed: the only domains that replies go to
  mailFrom: ""  # needed
  smtp:
    host: ""  # needed
    security: starttls  # starttls, tls or none
    port: 0  # by default 587, 465 or 25
    secret: ""  # a Secret with `username` and `password`, for a login
  requestsPerHour: 300
  fields: {}  # other names for the form's title, sequence, email or stoichiometry, such as {sequence: [seq]}
  preset: standard
  scale: plddt  # of the B-factor: plddt, fraction or error
  author: Foldline  # for CASP, the group's registration code
  service: {type: ClusterIP, port: 80, annotations: {}}
  storage: {size: 1Gi, className: ""}
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {cpu: 1, memory: 512Mi}
  env: {}

postgresql:
  enabled: true
  image: postgres:17-bookworm
  storage: {size: 8Gi, className: ""}
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {cpu: 2, memory: 2Gi}
  # If not enabled: a Secret whose `url` is postgresql://USER:PASSWORD@HOST/DATABASE.
  externalSecret: ""

store:
  enabled: true
  image: chrislusf/seaweedfs:4.18
  storage: {size: 50Gi, className: ""}
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {cpu: 2, memory: 2Gi}
  # If not enabled: s3://, gs:// or az://BUCKET/PREFIX, and a Secret of the provider's variables, such as
  # AWS_ENDPOINT_URL, AWS_REGION, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
  externalUrl: ""
  externalSecret: ""

# Of the job database and the artifacts, whether they are the chart's or your own. docs/operating.md has the commands.
backup:
  volume: {}  # a writable volume source, such as {persistentVolumeClaim: {claimName: backups}}
  schedule: ""  # in cron's format. Without one, backups are written on request only.
  restoreFrom: ""  # the name of a backup in the volume, to load into an empty installation
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {cpu: 2, memory: 2Gi}

networkPolicy:
  enabled: true
  # Peers, as in a NetworkPolicy's `from`. Empty lets anyone connect; the API still needs its token.
  clients: []
  scrapers: []
  senders: []  # of the gateway's form
  webClients: []  # of the site, such as the Ingress controller's pods

monitoring:
  scrapeAnnotations: true
  serviceMonitor: false  # these two need the Prometheus operator
  prometheusRule: false
  dashboard: false  # a ConfigMap for Grafana's sidecar
  labels: {}  # on those three

# Many nodes, GPUs, managed PostgreSQL and object storage, the Prometheus operator, and TLS.
# The claims `esm` and `databases` must be readable from many nodes. The four Secrets are yours to make.
existingSecret: foldline-token
tls:
  secret: foldline-tls
gpu:
  enabled: true
  nodeSelector: {nvidia.com/gpu.present: "true"}
languageModel:
  volume: {persistentVolumeClaim: {claimName: esm, readOnly: true}}
databases:
  volume: {persistentVolumeClaim: {claimName: databases, readOnly: true}}
  paths: [UniRef30_2020_06, bfd, pdb100_2021Mar03]
services:
  orchestrator:
    resources: {requests: {cpu: 1, memory: 2Gi}, limits: {memory: 12Gi}}
  search:
    replicas: 4
    resources: {requests: {cpu: 8, memory: 32Gi}, limits: {cpu: 8, memory: 96Gi}}
    drainSeconds: 600
  geometry:
    replicas: 2
    resources: {requests: {cpu: 2, memory: 8Gi}, limits: {cpu: 4, memory: 16Gi}}
  folding:
    resources: {requests: {cpu: 1, memory: 2Gi}}
  accuracy:
    replicas: 8
    resources: {requests: {cpu: 2, memory: 2Gi}}
  refinement:
    replicas: 8
    resources: {requests: {cpu: 2, memory: 2Gi}}
  trrefine:
    replicas: 4
    resources: {requests: {cpu: 2, memory: 2Gi}}
  disorder:
    replicas: 2
    resources: {requests: {cpu: 2}}
scaling:
  minReplicas: 2
  maxReplicas: 100
jobs:
  concurrent: 64
  maxUploadMb: 4500
postgresql:
  enabled: false
  externalSecret: foldline-postgresql
store:
  enabled: false
  externalUrl: s3://my-bucket/foldline
  externalSecret: foldline-store
networkPolicy:
  scrapers:
    - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}
monitoring:
  scrapeAnnotations: false
  serviceMonitor: true
  prometheusRule: true
  dashboard: true

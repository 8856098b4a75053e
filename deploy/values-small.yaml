# One or two nodes with about 4 cores and 16 GB in all, no GPU, and no route to the internet.
# Fill the claim `esm` with ESM-2's config.json, vocab.txt and model.safetensors first.
languageModel:
  volume: {persistentVolumeClaim: {claimName: esm, readOnly: true}}
scaling:
  maxReplicas: 3
jobs:
  concurrent: 4
  retentionDays: 90

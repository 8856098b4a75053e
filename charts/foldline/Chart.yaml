apiVersion: v2
name: foldline
description: Protein structure and disorder prediction, as gRPC services
version: 0.7.0
appVersion: 0.7.0
kubeVersion: ">=1.27.0-0"  # for gRPC probes

{{- range $name, $overrides := .Values.services }}
{{- $service := mergeOverwrite (deepCopy $.Values.serviceDefaults) (deepCopy $overrides) }}
{{- $self := list $ $name }}
{{- $isOrchestrator := eq $name "orchestrator" }}
{{- $scales := and $isOrchestrator (eq $.Values.scaling.mode "queue") }}
{{- $tag := include "foldline.tag" $ }}
{{- if and $service.usesGpu $.Values.gpu.enabled }}
{{- $tag = $.Values.gpu.imageTag | default (printf "%s-cuda" $tag) }}
{{- $_ := set $service.resources.limits $.Values.gpu.resource 1 }}
{{- $_ = set $service "nodeSelector" (merge $service.nodeSelector $.Values.gpu.nodeSelector) }}
{{- $_ = set $service "tolerations" (concat $service.tolerations $.Values.gpu.tolerations) }}
{{- end }}
{{- $hasGpu := gt (int (get ($service.resources.limits | default dict) $.Values.gpu.resource)) 0 }}
{{- if and (has "languageModel" $service.mounts) (not $.Values.languageModel.volume) }}
{{- /* The pod downloads ESM-2, 2.6 GB, into its emptyDir. */}}
{{- $_ := merge $service.resources (dict "requests" (dict "ephemeral-storage" "4Gi")) }}
{{- end }}
{{- $restores := and $isOrchestrator ($.Values.backup).restoreFrom }}
{{- $volumes := dict }}
{{- range $mount := $service.mounts }}
{{- with (get $.Values $mount).volume }}{{ $_ := set $volumes (lower $mount) . }}{{ end }}
{{- end }}
{{- with $.Values.tls.secret }}{{ $_ := set $volumes "tls" (dict "secret" (dict "secretName" .)) }}{{ end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "foldline.metadata" $self | nindent 2 }}
spec:
  {{- if $isOrchestrator }}
  replicas: 1
  strategy: {type: Recreate}  # two would run the same jobs
  {{- else if ne $name "folding" }}{{/* An upgrade must not undo the scaler's work. */}}
  replicas: {{ $service.replicas }}
  {{- end }}
  {{- if and $service.usesGpu $.Values.gpu.enabled (not $isOrchestrator) }}
  strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}  # there may be no spare GPU
  {{- end }}
  selector:
    matchLabels:
      {{- include "foldline.selector" $self | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "foldline.selector" $self | nindent 8 }}
      {{- if $.Values.monitoring.scrapeAnnotations }}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9090"}
      {{- end }}
    spec:
      {{- include "foldline.pod" (list $ 10001) | nindent 6 }}
      automountServiceAccountToken: {{ $scales }}
      {{- if $scales }}
      serviceAccountName: {{ include "foldline.name" $ }}-scaler
      {{- end }}
      terminationGracePeriodSeconds: {{ add $service.drainSeconds 10 }}
      nodeSelector: {{ toJson $service.nodeSelector }}
      tolerations: {{ toJson $service.tolerations }}
      affinity: {{ toJson $service.affinity }}
      {{- if $restores }}
      initContainers:
        {{- include "foldline.restoreContainers" $ | nindent 8 }}
      {{- end }}
      containers:
        - name: {{ $name }}
          image: {{ printf "%s:%s" $.Values.image.repository $tag | quote }}
          {{- include "foldline.container" $ | nindent 10 }}
          args: [serve, {{ $name }}]
          resources: {{ toJson $service.resources }}
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: metrics, containerPort: 9090}
          # Serving means warm. The hour is for a download of the language model.
          startupProbe: {grpc: {port: 8086}, periodSeconds: 2, timeoutSeconds: 5, failureThreshold: 1800}
          readinessProbe: {grpc: {port: 8086}, periodSeconds: 5, timeoutSeconds: 10, failureThreshold: 6}
          livenessProbe: {grpc: {port: 8086}, periodSeconds: 30, timeoutSeconds: 30, failureThreshold: 10}
          env:
            {{- range list "FOLDLINE_WORKERS" "FOLDLINE_RELAX_WORKERS" "OMP_NUM_THREADS" }}
            {{- if not (hasKey $service.env .) }}
            - {name: {{ . }}, valueFrom: {resourceFieldRef: {resource: limits.cpu, divisor: "1"}}}
            {{- end }}
            {{- end }}
            {{- include "foldline.secretVariable" (list $ "FOLDLINE_TOKEN" "token") | nindent 12 }}
            {{- if $.Values.store.enabled }}
            {{- include "foldline.storeKeys" $ | nindent 12 }}
            {{- end }}
            {{- if and $isOrchestrator (not (hasKey $service.env "FOLDLINE_JOB_DATABASE")) }}
            {{- include "foldline.databaseVariables" $ | nindent 12 }}
            {{- else if and $isOrchestrator $.Values.postgresql.enabled }}
            {{- include "foldline.secretVariable" (list $ "PGPASSWORD" "postgresql") | nindent 12 }}
            {{- end }}
            {{- $settings := include "foldline.settings" (dict "root" $ "name" $name "service" $service "hasGpu" $hasGpu) | fromYaml }}
            {{- range $variable, $value := mergeOverwrite $settings $service.env }}
            - {name: {{ $variable }}, value: {{ toString $value | quote }}}
            {{- end }}
          {{- if and (not $.Values.store.enabled) $.Values.store.externalSecret }}
          envFrom: [{secretRef: {name: {{ quote $.Values.store.externalSecret }}}}]
          {{- end }}
          volumeMounts:
            - {name: scratch, mountPath: /tmp}
            {{- range $volume, $_ := $volumes }}
            - {name: {{ $volume }}, mountPath: /{{ $volume }}, readOnly: true}
            {{- end }}
      volumes:
        - {name: scratch, emptyDir: {}}
        {{- if $restores }}
        {{- include "foldline.backupVolumes" $ | nindent 8 }}
        {{- end }}
        {{- range $volume, $source := $volumes }}
        - {{ merge (dict "name" $volume) $source | toJson }}
        {{- end }}
---
# Headless, so that the orchestrator and Prometheus find every ready pod.
apiVersion: v1
kind: Service
metadata:
  {{- include "foldline.metadata" $self | nindent 2 }}
spec:
  clusterIP: None
  selector:
    {{- include "foldline.selector" $self | nindent 4 }}
  ports:
    - {name: grpc, port: 50051, appProtocol: grpc}
    - {name: metrics, port: 9090}
---
# One pod at a time, which never blocks the draining of a node: jobs wait for an unavailable service.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "foldline.metadata" $self | nindent 2 }}
spec:
  maxUnavailable: {{ ternary "25%" 1 (eq $name "folding") }}
  selector:
    matchLabels:
      {{- include "foldline.selector" $self | nindent 6 }}
{{- end }}
---
# For clients.
apiVersion: v1
kind: Service
metadata:
  {{- include "foldline.metadata" (list $ "") | nindent 2 }}
  annotations: {{ toJson .Values.service.annotations }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "foldline.selector" (list $ "orchestrator") | nindent 4 }}
  ports: [{name: grpc, port: {{ .Values.service.port }}, targetPort: grpc, appProtocol: grpc}]

{{/* A service's plain variables, as YAML. It takes (dict "root" $ "name" NAME "service" VALUES "hasGpu" BOOL). */}}
{{- define "foldline.settings" -}}
{{- $values := .root.Values }}
{{- $prefix := include "foldline.name" .root }}
FOLDLINE_LISTEN: 0.0.0.0:50051
FOLDLINE_HEALTH_PORT: 8086
FOLDLINE_METRICS_PORT: 9090
FOLDLINE_DRAIN_SECONDS: {{ .service.drainSeconds }}
FOLDLINE_PATIENCE_SECONDS: {{ $values.jobs.patienceSeconds }}
{{ include "foldline.storeSettings" .root }}
{{- if .hasGpu }}
FOLDLINE_DEVICE: cuda
{{- end }}
{{- if $values.tls.secret }}
FOLDLINE_TLS_CERTIFICATE: /tls/tls.crt
FOLDLINE_TLS_KEY: /tls/tls.key
FOLDLINE_TLS_CA: /tls/ca.crt
{{- end }}
{{- if and (has "languageModel" .service.mounts) $values.languageModel.volume }}
FOLDLINE_ESM: {{ printf "/languagemodel/%s" $values.languageModel.path | quote }}
{{- end }}
{{- if has "databases" .service.mounts }}
{{- $paths := list }}
{{- range $values.databases.paths }}{{ $paths = append $paths (printf "/databases/%s" .) }}{{ end }}
{{- if and $paths (not $values.databases.volume) }}{{ fail "databases.paths needs databases.volume" }}{{ end }}
FOLDLINE_DATABASES: {{ toJson $paths | quote }}
FOLDLINE_MSA_SERVER: {{ $values.databases.msaServer | quote }}
{{- end }}
{{- if has .name (list "orchestrator" "folding") }}
FOLDLINE_ENGINE: {{ $values.engine }}
{{- end }}
{{- if eq .name "orchestrator" }}
{{- range $stage, $_ := omit $values.services "orchestrator" }}
FOLDLINE_{{ upper $stage }}_ADDRESS: dns:///{{ $prefix }}-{{ $stage }}:50051
{{- end }}
FOLDLINE_CONCURRENT_JOBS: {{ int $values.jobs.concurrent }}
FOLDLINE_MAX_JOBS: "{{ int $values.jobs.maxUnfinished }}"
FOLDLINE_MAX_UPLOAD_MB: {{ int $values.jobs.maxUploadMb }}
{{- with $values.jobs.retentionDays }}
FOLDLINE_RETENTION_DAYS: {{ . }}
{{- end }}
{{- if eq $values.scaling.mode "queue" }}
FOLDLINE_SCALE_DEPLOYMENT: {{ .root.Release.Namespace }}/{{ $prefix }}-folding
FOLDLINE_SCALE_MIN: {{ $values.scaling.minReplicas }}
FOLDLINE_SCALE_MAX: {{ $values.scaling.maxReplicas }}
FOLDLINE_SCALE_COOLDOWN_SECONDS: {{ $values.scaling.cooldownSeconds }}
FOLDLINE_SCALE_TASKS_PER_WORKER: {{ $values.scaling.tasksPerWorker }}
{{- end }}
{{- end }}
{{- end }}

{{/* The variables that locate the artifact store, as YAML. */}}
{{- define "foldline.storeSettings" -}}
{{- if .Values.store.enabled }}
FOLDLINE_STORE: s3://foldline
AWS_ENDPOINT_URL: http://{{ include "foldline.name" . }}-store:8333
{{- else }}
FOLDLINE_STORE: {{ required "store.enabled=false requires store.externalUrl" .Values.store.externalUrl | quote }}
{{- end }}
{{- end }}

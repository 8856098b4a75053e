{{- define "foldline.name" -}}
{{- ternary .Release.Name (printf "%s-foldline" .Release.Name) (contains "foldline" .Release.Name) | trunc 38 | trimSuffix "-" }}
{{- end }}

{{- define "foldline.secret" -}}
{{- .Values.existingSecret | default (include "foldline.name" .) }}
{{- end }}

{{/* These take (list $ COMPONENT). With an empty component, the selector matches the whole release. */}}
{{- define "foldline.selector" -}}
app.kubernetes.io/name: foldline
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
{{- with last . }}
app.kubernetes.io/component: {{ . }}
{{- end }}
{{- end }}

{{- define "foldline.metadata" -}}
name: {{ include "foldline.name" (first .) }}{{ with last . }}-{{ . }}{{ end }}
labels:
  {{- include "foldline.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end }}

{{/* The restricted pod standard. It takes (list $ USER). */}}
{{- define "foldline.pod" -}}
enableServiceLinks: false  # they would be variables that start with FOLDLINE_
shareProcessNamespace: true  # the pause container then reaps orphans
{{- with (first .).Values.imagePullSecrets }}
imagePullSecrets: {{ toJson . }}
{{- end }}
securityContext:
  runAsNonRoot: true
  runAsUser: {{ last . }}
  runAsGroup: {{ last . }}
  seccompProfile: {type: RuntimeDefault}
{{- end }}

{{- define "foldline.container" -}}
imagePullPolicy: {{ .Values.image.pullPolicy }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{- define "foldline.tag" -}}
{{- .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{/* It takes (list $ VARIABLE KEY). */}}
{{- define "foldline.secretVariable" -}}
- name: {{ index . 1 }}
  valueFrom: {secretKeyRef: {name: {{ include "foldline.secret" (first .) | quote }}, key: {{ last . }}}}
{{- end }}

{{- define "foldline.storeKeys" -}}
- {name: AWS_ACCESS_KEY_ID, value: foldline}
{{ include "foldline.secretVariable" (list . "AWS_SECRET_ACCESS_KEY" "store") }}
{{- end }}

{{/* The API, and what a pod that is its client mounts. */}}
{{- define "foldline.address" -}}
{{- if .Values.tls.secret }}grpcs://{{ end }}{{ include "foldline.name" . }}:{{ .Values.service.port }}
{{- end }}

{{- define "foldline.clientMounts" -}}
- {name: scratch, mountPath: /tmp}
{{- if .Values.tls.secret }}
- {name: tls, mountPath: /tls, readOnly: true}
{{- end }}
{{- end }}

{{- define "foldline.clientVolumes" -}}
- {name: scratch, emptyDir: {}}
{{- with .Values.tls.secret }}
- {name: tls, secret: {secretName: {{ quote . }}, items: [{key: ca.crt, path: ca.crt}]}}
{{- end }}
{{- end }}

{{/* A StatefulSet's volume. It takes a `storage` value. */}}
{{- define "foldline.claim" -}}
- metadata: {name: data}
  spec:
    accessModes: [ReadWriteOnce]
    {{- with .className }}
    storageClassName: {{ quote . }}
    {{- end }}
    resources: {requests: {storage: {{ .size }}}}
{{- end }}

{{- define "foldline.image" -}}
{{- printf "%s:%s" .Values.image.repository (include "foldline.tag" .) | quote }}
{{- end }}

{{/* A separate Service for a component's metrics, so that a load balancer does not publish them. It takes (list $ COMPONENT). */}}
{{- define "foldline.metricsService" -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "foldline.metadata" (list (first .) (printf "%s-metrics" (last .))) | nindent 2 }}
spec:
  clusterIP: None
  selector:
    {{- include "foldline.selector" . | nindent 4 }}
  ports: [{name: metrics, port: 9090}]
{{- end }}

{{/* Converts a CPU quantity, such as 250m or 1.5, to millicores. */}}
{{- define "foldline.millicores" -}}
{{- $quantity := toString . }}
{{- ternary (trimSuffix "m" $quantity) (mulf (float64 $quantity) 1000) (hasSuffix "m" $quantity) | int }}
{{- end }}

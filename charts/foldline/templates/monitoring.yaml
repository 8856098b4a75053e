{{- define "foldline.monitoringMetadata" -}}
{{- include "foldline.metadata" (list . "monitoring") }}
  {{- with .Values.monitoring.labels }}{{ toYaml . | nindent 2 }}{{ end }}
{{- end }}
{{- if .Values.monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "foldline.monitoringMetadata" . | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "foldline.selector" (list $ "") | nindent 6 }}
  endpoints: [{port: metrics, honorLabels: true}]  # the RPC metrics have their own `service`
{{- end }}
{{- if .Values.monitoring.prometheusRule }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "foldline.monitoringMetadata" . | nindent 2 }}
spec:
  {{- .Files.Get "files/rules.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "foldline.monitoringMetadata" . | nindent 2 }}
    grafana_dashboard: "1"
data:
  foldline.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}

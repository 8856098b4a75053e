{{- if .Values.networkPolicy.enabled }}
{{- $release := list (dict "podSelector" (dict "matchLabels" (include "foldline.selector" (list $ "") | fromYaml))) }}
{{- $orchestrator := list (dict "podSelector" (dict "matchLabels" (include "foldline.selector" (list $ "orchestrator") | fromYaml))) }}
{{- $clients := .Values.networkPolicy.clients }}
{{- $databaseClients := $orchestrator }}
{{- if (.Values.backup).volume }}
{{- $databaseClients = append $orchestrator (dict "podSelector" (dict "matchLabels" (include "foldline.selector" (list $ "backup") | fromYaml))) }}
{{- end }}
{{- /* For each component, its ports and the peers that may connect to them. */}}
{{- $allowed := dict "postgresql" (dict "5432" $databaseClients) "store" (dict "8333" $release) }}
{{- range $name, $_ := .Values.services }}
{{- $callers := ternary (empty $clients | ternary list (concat $clients $release)) $orchestrator (eq $name "orchestrator") }}
{{- $_ = set $allowed $name (dict "50051" $callers "9090" $.Values.networkPolicy.scrapers) }}
{{- end }}
{{- if .Values.gateway.enabled }}
{{- $_ := set $allowed "gateway" (dict "8080" .Values.networkPolicy.senders "9090" .Values.networkPolicy.scrapers) }}
{{- end }}
{{- if (.Values.web).enabled }}
{{- $_ := set $allowed "web" (dict "8000" .Values.networkPolicy.webClients "9090" .Values.networkPolicy.scrapers) }}
{{- end }}
{{- range $name, $ports := $allowed }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "foldline.metadata" (list $ $name) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "foldline.selector" (list $ $name) | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    {{- range $port, $peers := $ports }}
    - ports: [{port: {{ $port }}, protocol: TCP}]
      {{- with $peers }}
      from: {{ toJson . }}
      {{- end }}
    {{- end }}
{{- end }}
{{- end }}

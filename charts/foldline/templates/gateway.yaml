{{- with .Values.gateway }}
{{- if .enabled }}
{{- $self := list $ "gateway" }}
{{- if not (or .urlSecret .networks) }}{{ fail "the gateway needs gateway.urlSecret or gateway.networks" }}{{ end }}
{{- if not .mailDomains }}{{ fail "the gateway needs gateway.mailDomains" }}{{ end }}
{{- if and .smtp.secret (eq .smtp.security "none") }}{{ fail "gateway.smtp.secret would be sent in the clear" }}{{ end }}
{{- $settings := dict
  "LISTEN" "0.0.0.0:8080"
  "METRICS_PORT" 9090
  "SERVER" (include "foldline.address" $)
  "NETWORKS" (join "," .networks)
  "MAIL_DOMAINS" (join "," .mailDomains)
  "MAIL_FROM" (required "the gateway needs gateway.mailFrom" .mailFrom)
  "SMTP_HOST" (required "the gateway needs gateway.smtp.host" .smtp.host)
  "SMTP_PORT" (.smtp.port | default "")
  "SMTP_SECURITY" .smtp.security
  "REQUESTS_PER_HOUR" (int .requestsPerHour)
  "PRESET" .preset
  "SCALE" .scale
  "AUTHOR" .author
}}
{{- range $field, $names := .fields }}{{ $_ := set $settings (printf "%s_FIELDS" (upper $field)) (join "," $names) }}{{ end }}
{{- $variables := dict "FOLDLINE_HOME" "/data" }}
{{- range $name, $value := $settings }}{{ $_ := set $variables (printf "FOLDLINE_GATEWAY_%s" $name) $value }}{{ end }}
{{- if $.Values.tls.secret }}{{ $_ := set $variables "FOLDLINE_TLS_CA" "/tls/ca.crt" }}{{ end }}
# One pod, whose volume holds the pending replies.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "foldline.metadata" $self | nindent 2 }}
spec:
  serviceName: {{ include "foldline.name" $ }}-gateway-metrics
  podManagementPolicy: Parallel  # an upgrade can then replace a pod that a wrong setting keeps from starting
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
      automountServiceAccountToken: false
      {{- include "foldline.pod" (list $ 10001) | nindent 6 }}
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
      containers:
        - name: gateway
          image: {{ include "foldline.image" $ }}
          {{- include "foldline.container" $ | nindent 10 }}
          args: [gateway]
          resources: {{ toJson .resources }}
          ports:
            - {name: http, containerPort: 8080}
            - {name: metrics, containerPort: 9090}
          readinessProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 5, timeoutSeconds: 5}
          livenessProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 30, timeoutSeconds: 30, failureThreshold: 10}
          env:
            {{- include "foldline.secretVariable" (list $ "FOLDLINE_TOKEN" "token") | nindent 12 }}
            {{- if .urlSecret }}
            {{- include "foldline.secretVariable" (list $ "FOLDLINE_GATEWAY_SECRET" "gateway") | nindent 12 }}
            {{- end }}
            {{- with .smtp.secret }}
            - {name: FOLDLINE_GATEWAY_SMTP_USER, valueFrom: {secretKeyRef: {name: {{ quote . }}, key: username}}}
            - {name: FOLDLINE_GATEWAY_SMTP_PASSWORD, valueFrom: {secretKeyRef: {name: {{ quote . }}, key: password}}}
            {{- end }}
            {{- range $variable, $value := mergeOverwrite $variables .env }}
            - {name: {{ $variable }}, value: {{ toString $value | quote }}}
            {{- end }}
          volumeMounts:
            - {name: data, mountPath: /data}
            {{- include "foldline.clientMounts" $ | nindent 12 }}
      volumes:
        {{- include "foldline.clientVolumes" $ | nindent 8 }}
  volumeClaimTemplates:
    {{- include "foldline.claim" .storage | nindent 4 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "foldline.metadata" $self | nindent 2 }}
  annotations: {{ toJson .service.annotations }}
spec:
  type: {{ .service.type }}
  {{- if ne .service.type "ClusterIP" }}
  externalTrafficPolicy: Local  # otherwise every sender would have a node's address
  {{- end }}
  selector:
    {{- include "foldline.selector" $self | nindent 4 }}
  ports: [{name: http, port: {{ .service.port }}, targetPort: http}]
---
{{ include "foldline.metricsService" $self }}
{{- end }}
{{- end }}

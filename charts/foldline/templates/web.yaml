{{- with .Values.web }}
{{- if .enabled }}
{{- $self := list $ "web" }}
{{- $name := printf "%s-web" (include "foldline.name" $) }}
{{- $namespaced := printf "%s.%s" $name $.Release.Namespace }}
{{- $hosts := concat (list $name $namespaced (printf "%s.svc" $namespaced) (printf "%s.svc.cluster.local" $namespaced)) .hosts }}
{{- if and .ingress.enabled (not .hosts) }}{{ fail "web.ingress.enabled requires at least one name in web.hosts" }}{{ end }}
{{- $variables := dict "FOLDLINE_WEB_HOSTS" (join "," $hosts) "FOLDLINE_WEB_MAX_REQUEST_MB" (int .maxRequestMb) }}
{{- if $.Values.tls.secret }}{{ $_ := set $variables "FOLDLINE_TLS_CA" "/tls/ca.crt" }}{{ end }}
{{- with .proxy }}
{{- if .userHeader }}
{{- if not (or .networks .secret) }}{{ fail "web.proxy.userHeader requires web.proxy.networks or web.proxy.secret" }}{{ end }}
{{- $_ := set $variables "FOLDLINE_WEB_USER_HEADER" .userHeader }}
{{- $_ = set $variables "FOLDLINE_WEB_PROXY_NETWORKS" (join "," .networks) }}
{{- $_ = set $variables "FOLDLINE_WEB_ADMINISTRATORS" (join "," .administrators) }}
{{- else if or .networks .secret .administrators }}
{{- fail "web.proxy.networks, secret and administrators require web.proxy.userHeader" }}
{{- end }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "foldline.metadata" $self | nindent 2 }}
spec:
  replicas: {{ .replicas }}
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
      containers:
        - name: web
          image: {{ include "foldline.image" $ }}
          {{- include "foldline.container" $ | nindent 10 }}
          args: [web, --listen, "0.0.0.0:8000", --metrics-port, "9090", --server, {{ include "foldline.address" $ | quote }}]
          resources: {{ toJson .resources }}
          ports:
            - {name: http, containerPort: 8000}
            - {name: metrics, containerPort: 9090}
          # It listens only once the orchestrator has answered.
          startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 2, timeoutSeconds: 5, failureThreshold: 90}
          readinessProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 5, timeoutSeconds: 5}
          livenessProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 30, timeoutSeconds: 30, failureThreshold: 10}
          env:
            {{- /* Without a sign-in proxy, users send their own tokens, so the pod does not get the administrator's. */}}
            {{- if .proxy.userHeader }}
            {{- include "foldline.secretVariable" (list $ "FOLDLINE_TOKEN" "token") | nindent 12 }}
            {{- end }}
            {{- with .proxy.secret }}
            - {name: FOLDLINE_WEB_PROXY_SECRET, valueFrom: {secretKeyRef: {name: {{ quote . }}, key: secret}}}
            {{- end }}
            {{- range $variable, $value := mergeOverwrite $variables .env }}
            - {name: {{ $variable }}, value: {{ toString $value | quote }}}
            {{- end }}
          volumeMounts:
            {{- include "foldline.clientMounts" $ | nindent 12 }}
      volumes:
        {{- include "foldline.clientVolumes" $ | nindent 8 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "foldline.metadata" $self | nindent 2 }}
  annotations: {{ toJson .service.annotations }}
spec:
  type: {{ .service.type }}
  {{- if ne .service.type "ClusterIP" }}
  externalTrafficPolicy: Local  # preserves the source address, which web.proxy.networks is checked against
  {{- end }}
  selector:
    {{- include "foldline.selector" $self | nindent 4 }}
  ports: [{name: http, port: {{ .service.port }}, targetPort: http}]
---
{{ include "foldline.metricsService" $self }}
{{- if .ingress.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "foldline.metadata" $self | nindent 2 }}
  {{- $annotations := dict "nginx.ingress.kubernetes.io/proxy-body-size" (printf "%dm" (int .maxRequestMb)) }}
  annotations: {{ mergeOverwrite $annotations .ingress.annotations | toJson }}
spec:
  {{- with .ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- if .ingress.tlsSecret }}
  tls: [{hosts: {{ toJson .hosts }}, secretName: {{ quote .ingress.tlsSecret }}}]
  {{- end }}
  rules:
    {{- range .hosts }}
    - host: {{ quote . }}
      http:
        paths: [{path: /, pathType: Prefix, backend: {service: {name: {{ $name }}, port: {name: http}}}}]
    {{- end }}
{{- end }}
{{- end }}
{{- end }}

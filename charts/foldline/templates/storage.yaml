{{- define "foldline.postgresql" -}}
command:
  - sh
  - -ec
  - |
    if [ ! -d /data/cluster ]; then  # renamed when complete, so that a first start can be killed
      rm -rf /data/new
      printenv PASSWORD >/tmp/password
      initdb -D /data/new -U foldline -E UTF8 --auth=scram-sha-256 --pwfile=/tmp/password
      echo 'host all all all scram-sha-256' >>/data/new/pg_hba.conf
      mv /data/new /data/cluster
    fi
    chmod 700 /data/cluster
    rm -f /data/cluster/postmaster.pid  # another process of this pod may have the previous server's PID
    exec postgres -D /data/cluster -c listen_addresses='*' -c unix_socket_directories=/tmp
env:
  {{- include "foldline.secretVariable" (list . "PASSWORD" "postgresql") | nindent 2 }}
readinessProbe: {exec: {command: [pg_isready, -h, /tmp, -U, foldline, -d, postgres]}, periodSeconds: 5, timeoutSeconds: 5}
# On SIGTERM it would wait for the orchestrator to disconnect.
lifecycle: {preStop: {exec: {command: [pg_ctl, stop, -D, /data/cluster, -m, fast]}}}
{{- end }}

{{- define "foldline.store" -}}
# Only the S3 gateway listens on the pod's address. Its HTTP port checks keys. Its gRPC port, 18333, can neither be closed
# nor check keys, so it requires a client certificate, of which none exists.
command: [weed, server, -dir=/data, -ip=127.0.0.1, -s3, -s3.ip.bind=0.0.0.0, -s3.port.iceberg=0, -s3.iam=false,
          -master.volumeSizeLimitMB=1024, -volume.max=0, -volume.preStopSeconds=0, -master.telemetry=false]
env:
  {{- include "foldline.storeKeys" . | nindent 2 }}
  - {name: WEED_GRPC_CA, value: /grpc-tls/ca.crt}
  - {name: WEED_GRPC_S3_CERT, value: /grpc-tls/tls.crt}
  - {name: WEED_GRPC_S3_KEY, value: /grpc-tls/tls.key}
readinessProbe: {tcpSocket: {port: 8333}, periodSeconds: 5}
{{- end }}

{{- range $name, $fixed := dict "postgresql" (dict "port" 5432 "user" 999) "store" (dict "port" 8333 "user" 1000) }}
{{- $values := get $.Values $name }}
{{- $self := list $ $name }}
{{- if $values.enabled }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "foldline.metadata" $self | nindent 2 }}
spec:
  serviceName: {{ include "foldline.name" $ }}-{{ $name }}
  selector:
    matchLabels:
      {{- include "foldline.selector" $self | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "foldline.selector" $self | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      {{- include "foldline.pod" (list $ $fixed.user) | nindent 6 }}
        fsGroup: {{ $fixed.user }}
        fsGroupChangePolicy: OnRootMismatch
      containers:
        - name: {{ $name }}
          image: {{ quote $values.image }}
          {{- include "foldline.container" $ | nindent 10 }}
          {{- include (printf "foldline.%s" $name) $ | nindent 10 }}
          resources: {{ toJson $values.resources }}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: scratch, mountPath: /tmp}
            {{- if eq $name "store" }}
            - {name: grpc-tls, mountPath: /grpc-tls, readOnly: true}
            {{- end }}
      volumes:
        - {name: scratch, emptyDir: {}}
        {{- if eq $name "store" }}
        - {name: grpc-tls, secret: {secretName: {{ include "foldline.name" $ }}-store-grpc}}
        {{- end }}
  volumeClaimTemplates:
    {{- include "foldline.claim" $values.storage | nindent 4 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "foldline.metadata" $self | nindent 2 }}
spec:
  selector:
    {{- include "foldline.selector" $self | nindent 4 }}
  ports: [{name: {{ $name }}, port: {{ $fixed.port }}}]
{{- end }}
{{- end }}

{{- if .Values.store.enabled }}
{{- /* The authority signs nothing and its key is discarded, so no client can authenticate. */}}
{{- $authority := genCAWithKey "no-clients" 36500 (genPrivateKey "ecdsa") }}
{{- $certificate := genSelfSignedCertWithKey "store" nil nil 36500 (genPrivateKey "ecdsa") }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "foldline.metadata" (list $ "store-grpc") | nindent 2 }}
  # It differs in every rendering. As a hook, it is not reported as drift by tools that compare renderings.
  annotations: {helm.sh/hook: "pre-install,pre-upgrade", helm.sh/hook-delete-policy: before-hook-creation}
data:
  ca.crt: {{ b64enc $authority.Cert }}
  tls.crt: {{ b64enc $certificate.Cert }}
  tls.key: {{ b64enc $certificate.Key }}
{{- end }}

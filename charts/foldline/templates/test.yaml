apiVersion: v1
kind: Pod
metadata:
  {{- include "foldline.metadata" (list $ "test") | nindent 2 }}
  annotations: {helm.sh/hook: test, helm.sh/hook-delete-policy: before-hook-creation}
spec:
  restartPolicy: Never
  automountServiceAccountToken: false
  {{- include "foldline.pod" (list $ 10001) | nindent 2 }}
  containers:
    - name: predict
      image: {{ include "foldline.image" . }}
      {{- include "foldline.container" . | nindent 6 }}
      command:
        - sh
        - -ec
        - |
          echo NLYIQWLKDGGPSSGRPPPS >/tmp/helm-test.fasta
          foldline predict /tmp/helm-test.fasta -o /tmp --server "$0"
          test -s /tmp/helm-test/model_5.pdb
        - {{ include "foldline.address" . }}
      env:
        {{- include "foldline.secretVariable" (list $ "FOLDLINE_TOKEN" "token") | nindent 8 }}
        - {name: FOLDLINE_TLS_CA, value: {{ ternary "" "/tls/ca.crt" (empty .Values.tls.secret) | quote }}}
      resources: {requests: {cpu: 50m, memory: 128Mi}, limits: {cpu: 1, memory: 512Mi}}
      volumeMounts:
        {{- include "foldline.clientMounts" . | nindent 8 }}
  volumes:
    {{- include "foldline.clientVolumes" . | nindent 4 }}

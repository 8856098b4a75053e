{{- with .Values.backup }}
{{- if .volume }}
{{- $self := list $ "backup" }}
{{- $common := dict "root" $ "readOnly" false }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "foldline.metadata" $self | nindent 2 }}
data:
  {{- ($.Files.Glob "files/backup/*.{py,sh}").AsConfig | nindent 2 }}
---
# Without a schedule it is only the template for `kubectl create job --from`.
apiVersion: batch/v1
kind: CronJob
metadata:
  {{- include "foldline.metadata" $self | nindent 2 }}
spec:
  schedule: {{ .schedule | default "@daily" | quote }}
  suspend: {{ empty .schedule }}
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 0
      template:
        metadata:
          labels:
            {{- include "foldline.selector" $self | nindent 12 }}
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          {{- include "foldline.pod" (list $ 10001) | nindent 10 }}
            fsGroup: 10001
            fsGroupChangePolicy: OnRootMismatch
          # Artifacts never change, so a copy made after the dump contains every artifact that the dump refers to.
          initContainers:
            {{- include "foldline.backupContainer" (merge (dict "name" "dump-database" "image" (quote $.Values.postgresql.image) "command" (list "sh" "/scripts/database.sh" "dump")) $common) | nindent 12 }}
          containers:
            {{- include "foldline.backupContainer" (merge (dict "name" "copy-artifacts" "image" (include "foldline.image" $) "command" (list "python" "/scripts/artifacts.py" "backup")) $common) | nindent 12 }}
          volumes:
            - {name: scratch, emptyDir: {}}
            {{- include "foldline.backupVolumes" $ | nindent 12 }}
{{- else if or .schedule .restoreFrom }}
{{- fail "backup.schedule and backup.restoreFrom require backup.volume" }}
{{- end }}
{{- end }}

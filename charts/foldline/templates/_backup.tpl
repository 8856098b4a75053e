{{/* The variables that locate the job database. */}}
{{- define "foldline.databaseVariables" -}}
{{- if .Values.postgresql.enabled -}}
- {name: FOLDLINE_JOB_DATABASE, value: "postgresql://foldline@{{ include "foldline.name" . }}-postgresql/postgres"}
{{ include "foldline.secretVariable" (list . "PGPASSWORD" "postgresql") }}
{{- else -}}
{{- $secret := required "postgresql.enabled=false requires postgresql.externalSecret" .Values.postgresql.externalSecret -}}
- {name: FOLDLINE_JOB_DATABASE, valueFrom: {secretKeyRef: {name: {{ quote $secret }}, key: url}}}
{{- end }}
{{- end }}

{{/* One step of a backup or a restore. It takes (dict "root" $ "name" NAME "image" IMAGE "command" LIST "readOnly" BOOL). */}}
{{- define "foldline.backupContainer" -}}
{{- $values := .root.Values -}}
- name: {{ .name }}
  image: {{ .image }}
  {{- include "foldline.container" .root | nindent 2 }}
  command: {{ toJson .command }}
  resources: {{ toJson $values.backup.resources }}
  env:
    - {name: HOME, value: /tmp}
    - {name: BACKUP_ROOT, value: /backups}
    {{- if .readOnly }}
    - {name: BACKUP_NAME, value: {{ quote $values.backup.restoreFrom }}}
    - {name: RESTORE_PENDING_FILE, value: /tmp/restore-pending}
    {{- else }}
    - {name: BACKUP_NAME, valueFrom: {fieldRef: {fieldPath: "metadata.labels['batch.kubernetes.io/job-name']"}}}
    {{- end }}
    {{- include "foldline.databaseVariables" .root | nindent 4 }}
    {{- range $variable, $value := include "foldline.storeSettings" .root | fromYaml }}
    - {name: {{ $variable }}, value: {{ quote $value }}}
    {{- end }}
    {{- if $values.store.enabled }}
    {{- include "foldline.storeKeys" .root | nindent 4 }}
    {{- end }}
  {{- if and (not $values.store.enabled) $values.store.externalSecret }}
  envFrom: [{secretRef: {name: {{ quote $values.store.externalSecret }}}}]
  {{- end }}
  volumeMounts:
    - {name: scratch, mountPath: /tmp}
    - {name: backups, mountPath: /backups, readOnly: {{ .readOnly }}}
    - {name: backup-scripts, mountPath: /scripts, readOnly: true}
{{- end }}

{{- define "foldline.backupVolumes" -}}
- {{ merge (dict "name" "backups") .Values.backup.volume | toJson }}
- {name: backup-scripts, configMap: {name: {{ include "foldline.name" . }}-backup}}
{{- end }}

{{/* The orchestrator's init containers. The database is loaded last and in one transaction, so a restore can be interrupted. */}}
{{- define "foldline.restoreContainers" -}}
{{- $common := dict "root" . "readOnly" true -}}
{{ include "foldline.backupContainer" (merge (dict "name" "restore-artifacts" "image" (include "foldline.image" .) "command" (list "python" "/scripts/artifacts.py" "restore")) $common) }}
{{ include "foldline.backupContainer" (merge (dict "name" "restore-database" "image" (quote .Values.postgresql.image) "command" (list "sh" "/scripts/database.sh" "restore")) $common) }}
{{- end }}

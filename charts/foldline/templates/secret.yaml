{{- if not .Values.existingSecret }}
{{- $existingData := (lookup "v1" "Secret" .Release.Namespace (include "foldline.name" .)).data | default dict }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "foldline.metadata" (list $ "") | nindent 2 }}
  annotations: {helm.sh/resource-policy: keep}  # the volumes outlive an uninstall, and so must their passwords
data:
  {{- range list "token" "postgresql" "store" "gateway" }}
  {{ . }}: {{ get $existingData . | default (randAlphaNum 40 | b64enc) | quote }}
  {{- end }}
{{- end }}

{{- $folding := printf "%s-folding" (include "foldline.name" .) }}
{{- if gt (int .Values.scaling.minReplicas) (int .Values.scaling.maxReplicas) }}
{{- fail "scaling.minReplicas is above scaling.maxReplicas" }}
{{- end }}
{{- if eq .Values.scaling.mode "queue" }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "foldline.metadata" (list $ "scaler") | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "foldline.metadata" (list $ "scaler") | nindent 2 }}
rules:
  - {apiGroups: [apps], resources: [deployments/scale], resourceNames: [{{ $folding }}], verbs: [get, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "foldline.metadata" (list $ "scaler") | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ include "foldline.name" . }}-scaler}
subjects:
  - {kind: ServiceAccount, name: {{ include "foldline.name" . }}-scaler, namespace: {{ quote .Release.Namespace }}}
{{- else if eq .Values.scaling.mode "hpa" }}
{{- $resources := (mergeOverwrite (deepCopy .Values.serviceDefaults) (deepCopy .Values.services.folding)).resources }}
{{- $limit := include "foldline.millicores" (required "scaling.mode=hpa requires a CPU limit for folding" $resources.limits.cpu) | int }}
{{- $target := dict "type" "AverageValue" "averageValue" (printf "%dm" (div $limit 2)) }}
{{- with .Values.scaling.cpuUtilization }}
{{- $request := include "foldline.millicores" (($resources.requests).cpu | default $resources.limits.cpu) | int }}
{{- /* The HPA ignores usage within 10% of its target. */}}
{{- if ge (mul . $request 110) (mul $limit 10000) }}
{{- fail (printf "scaling.cpuUtilization: %v%% of folding's CPU request (%dm) is not 10%% below its limit (%dm), so the HPA could never scale up" . $request $limit) }}
{{- end }}
{{- $target = dict "type" "Utilization" "averageUtilization" (int .) }}
{{- end }}
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  {{- include "foldline.metadata" (list $ "folding") | nindent 2 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ $folding }}}
  minReplicas: {{ max 1 .Values.scaling.minReplicas }}
  maxReplicas: {{ .Values.scaling.maxReplicas }}
  metrics:
    - type: Resource
      resource: {name: cpu, target: {{ toJson $target }}}
  behavior: {scaleDown: {stabilizationWindowSeconds: {{ min 3600 .Values.scaling.cooldownSeconds }}}}
{{- end }}

apiVersion: v1
kind: ConfigMap
{{ include "moorage.metadata" (list . "config") }}
data:
  config.yaml: {{ toYaml .Values.config | quote }}

{{- if not .Values.pods.priorityClassName }}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: {{ include "moorage.name" . }}
  labels: {{- include "moorage.release" . | nindent 4 }}
value: 1000000000
description: Other pods wait for Moorage, so it must never wait for room.
{{- end }}

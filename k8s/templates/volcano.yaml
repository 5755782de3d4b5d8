{{- $values := .Values.volcano }}
{{- include "moorage.serviceAccount" (list . "installer") }}

{{- if $values.enabled }}
{{- include "moorage.role" (list . $values.namespace "installer") }}
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [{{ quote $values.configMap }}], verbs: [get, patch]}
  {{- if not $values.version }}
  # The scheduler's image tag gives Volcano's version.
  - {apiGroups: [""], resources: [pods], verbs: [list]}
  {{- end }}
{{- $it := list . "volcano-watchdog" }}
---
apiVersion: apps/v1
kind: Deployment
{{ include "moorage.metadata" $it }}
spec:
  replicas: 1
  selector:
    matchLabels: {{- include "moorage.selector" $it | nindent 6 }}
  template:
    metadata:
      labels: {{ include "moorage.podLabels" $it }}
      annotations: {{ toJson .Values.pods.annotations }}
    spec:
      {{- include "moorage.volcanoPod" . | nindent 6 }}
          {{- include "moorage.volcanoCommand" (dict "root" . "values" $values "action" "install") | trim | nindent 10 }}
            - --watch

{{- else }}
{{- /*
A rollback runs only the hooks of the revision that it goes back to. So one without Volcano has this hook,
which still finds the newer revision's role and its record of what is wired in.
*/}}
{{- include "moorage.installerJob" (dict "root" . "action" "rollback" "suffix" "volcano" "hook" "pre-rollback" "weight" 0) }}
      {{- include "moorage.volcanoPod" . | nindent 6 }}
          command: [sh, -c, '[ -z "$TARGET" ] || exec moorage uninstall volcano --ignore-not-found $TARGET']
          env:
            - name: TARGET
              valueFrom:
                configMapKeyRef: {name: {{ include "moorage.nameOf" (list . "wiring") }}, key: volcanoTarget, optional: true}
{{- end }}

{{- $registration := include "moorage.nameOf" (list . "placement") }}
{{- $args := ternary (list (print "--webhook-configuration=" $registration)) list .Values.gates.enabled }}
{{- $args = concat (include "moorage.without" . | fromJsonArray) $args }}
{{- include "moorage.service" (dict "root" . "name" "controller" "values" .Values.controller "api" true "redis" true "settings" true "headless" true "args" $args) }}
{{- include "moorage.role" (list . "" "controller") }}
rules: {{- (.Files.Get "roles.yaml" | fromYaml).controller | toYaml | nindent 2 }}
  {{- if .Values.gates.enabled }}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [{{ $registration }}]
    verbs: [list, watch, patch, delete]
  {{- end }}

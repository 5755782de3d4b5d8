{{- include "moorage.service" (dict "root" . "name" "controller" "values" .Values.controller "api" true "redis" true "settings" true "headless" true) }}
{{- include "moorage.role" (list . "" "controller") }}
rules: {{- (.Files.Get "roles.yaml" | fromYaml).controller | toYaml | nindent 2 }}

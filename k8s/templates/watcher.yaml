{{- include "moorage.service" (dict "root" . "name" "watcher" "values" .Values.watcher "api" true "redis" true "settings" true "headless" true) }}
{{- include "moorage.role" (list . "" "watcher") }}
rules: {{- (.Files.Get "roles.yaml" | fromYaml).watcher | toYaml | nindent 2 }}

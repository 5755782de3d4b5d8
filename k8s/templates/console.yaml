{{- if and .Values.console.enabled .Values.console.replicas }}
  {{- /* Volcano's port tells the gateway's health over plain HTTP, so the console needs no certificate. */}}
  {{- $extender := .Values.extender.enabled }}
  {{- $args := ternary (list (print "--service-url=gateway=dns+" (include "moorage.volcanoUrl" .))) list $extender }}
  {{- range concat (include "moorage.workers" . | fromJsonArray) (list "watcher" "controller") }}
    {{- $host := include "moorage.hostOf" (list $ .) }}
    {{- $args = append $args (printf "--service-url=%s=dns+http://%s:%s" . $host (include "moorage.portOf" .)) }}
  {{- end }}
  {{- $service := dict "root" . "name" "console" "values" .Values.console "redis" true "settings" true "args" $args }}
  {{- include "moorage.service" (set $service "secrets" (dict "MOORAGE_CONSOLE_TOKEN" "console-token")) }}
{{- end }}

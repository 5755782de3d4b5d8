{{- if .Values.console.enabled }}
  {{- $args := list }}
  {{- $shown := list "filter" "prioritize" "queue-policy" "watcher" "controller" }}
  {{- /* The console has no way to verify the gateway's certificate. */}}
  {{- range ternary $shown (prepend $shown "gateway") .Values.gateway.tls.enabled }}
    {{- $host := include "moorage.hostOf" (list $ .) }}
    {{- $args = append $args (printf "--service-url=%s=dns+http://%s:%s" . $host (include "moorage.portOf" .)) }}
  {{- end }}
  {{- $service := dict "root" . "name" "console" "values" .Values.console "redis" true "settings" true "args" $args }}
  {{- include "moorage.service" (set $service "secrets" (dict "MOORAGE_CONSOLE_TOKEN" "console-token")) }}
{{- end }}

{{- if .Values.extender.enabled }}
{{- $values := .Values.gateway }}
{{- /* It stays in its Service while no worker is ready: it still passes the pods that repair the cluster. */}}
{{- $service := dict "root" . "name" "gateway" "values" $values "readiness" "/healthz" "settings" true "drains" true }}
{{- $args := include "moorage.without" . | fromJsonArray }}
{{- range include "moorage.workers" . | fromJsonArray }}
  {{- $host := include "moorage.hostOf" (list $ .) }}
  {{- $args = append $args (printf "--%s-url=dns+http://%s:%s" . $host (include "moorage.portOf" .)) }}
{{- end }}
{{- /* Volcano's port is always there, for a Volcano that is wired in by hand. Its secret guards it. */}}
{{- $ports := ternary (list "volcano" "open-local") (list "volcano") .Values.openLocal.enabled }}
{{- range $ports }}
  {{- $args = append $args (printf "--%s-port=%s" . (include "moorage.portOf" .)) }}
{{- end }}
{{- if $values.tls.enabled }}
  {{- $args = append $args "--tls-client-ca-file=/etc/moorage/tls/ca.crt" }}
  {{- $_ := set $service "tls" (include "moorage.serverSecret" .) }}
{{- end }}

{{- $_ := set $service "tokens" (dict "MOORAGE_VOLCANO_SECRET" "volcano-secret" "MOORAGE_METRICS_TOKEN" "metrics-token") }}
{{- $_ := set $service "secrets" (dict "MOORAGE_SECRET" "worker-secret") }}
{{- $more := dict "args" $args "clusterIP" $values.clusterIP "morePorts" $ports "servicePorts" (list "volcano") }}
{{- include "moorage.service" (merge $service $more) }}
{{- end }}

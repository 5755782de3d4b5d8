{{- if .Values.extender.enabled }}
{{- $values := .Values.gateway }}
{{- /* It stays in its Service while no worker is ready: it still passes the pods that repair the cluster. */}}
{{- $service := dict "root" . "name" "gateway" "values" $values "readiness" "/healthz" "settings" true "drains" true }}
{{- $args := list }}
{{- range list "filter" "prioritize" "queue-policy" }}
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

{{- if not $values.existingTokenSecret }}
  {{- $tokens := dict }}
  {{- $kept := include "moorage.secretData" (list . (include "moorage.tokenSecret" .)) | fromJson }}
  {{- range list "volcano-secret" "metrics-token" }}
    {{- $_ := set $tokens . (get $kept . | default (randAlphaNum 40 | b64enc)) }}
  {{- end }}
  {{- /* The gateway reads them once, so new tokens must replace its pods. */}}
  {{- $_ := set $service "annotations" (dict "moorage.dev/tokens-hash" (toJson $tokens | sha256sum)) }}
apiVersion: v1
kind: Secret
{{ include "moorage.metadata" (list . "tokens") }}
data: {{ toJson $tokens }}
{{- end }}

{{- $_ := set $service "tokens" (dict "MOORAGE_VOLCANO_SECRET" "volcano-secret" "MOORAGE_METRICS_TOKEN" "metrics-token") }}
{{- $_ := set $service "secrets" (dict "MOORAGE_SECRET" "worker-secret") }}
{{- $more := dict "args" $args "clusterIP" $values.clusterIP "morePorts" $ports "servicePorts" (list "volcano") }}
{{- include "moorage.service" (merge $service $more) }}

{{- if and $values.tls.enabled (not $values.tls.existingSecret) }}
  {{- range $component, $data := include "moorage.gatewayCertificates" . | fromJson }}
    {{- include "moorage.tlsSecret" (list $ $data $component) }}
  {{- end }}
{{- end }}
{{- end }}

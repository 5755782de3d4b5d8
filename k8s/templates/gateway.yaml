{{- $values := .Values.gateway }}
{{- /* It stays in its Service while no worker is ready: it still passes the pods that repair the cluster. */}}
{{- $service := dict "root" . "name" "gateway" "values" $values "readiness" "/healthz" "settings" true "drains" true }}
{{- $args := list }}
{{- range list "filter" "prioritize" "queue-policy" }}
  {{- $host := include "moorage.hostOf" (list $ .) }}
  {{- $args = append $args (printf "--%s-url=dns+http://%s:%s" . $host (include "moorage.portOf" .)) }}
{{- end }}
{{- if $values.tls.enabled }}
  {{- $args = append $args "--tls-client-ca-file=/etc/moorage/tls/ca.crt" }}
  {{- $_ := set $service "tls" ($values.tls.existingSecret | default (include "moorage.nameOf" (list . "gateway-tls"))) }}
{{- end }}
{{- if .Values.openLocal.enabled }}
  {{- $_ := set $service "morePorts" (dict "open-local" 23000) }}
{{- end }}
{{- $more := dict "args" $args "clusterIP" $values.clusterIP "secrets" (dict "MOORAGE_SECRET" "worker-secret") }}
{{- include "moorage.service" (merge $service $more) }}

{{- if and $values.tls.enabled (not $values.tls.existingSecret) }}
  {{- $server := include "moorage.secretData" (list . $service.tls) }}
  {{- $client := include "moorage.secretData" (list . (include "moorage.clientSecret" .)) }}
  {{- if not (and (fromJson $server) (fromJson $client)) }}
    {{- $authority := genCA "moorage" 3650 }}
    {{- $server = include "moorage.certificate" (list . $authority "gateway") }}
    {{- $client = include "moorage.certificate" (list . $authority "client") }}
  {{- end }}
  {{- include "moorage.tlsSecret" (list . $server "gateway") }}
  {{- include "moorage.tlsSecret" (list . $client "client") }}
{{- end }}

{{- if .Values.openLocal.enabled }}
---
apiVersion: v1
kind: Service
metadata:
  name: open-local-scheduler-extender
  namespace: {{ quote .Values.openLocal.namespace }}
  labels: {{- include "moorage.labels" (list . "open-local") | nindent 4 }}
spec:
  # A selector could not reach the gateway's pods from the driver's namespace.
  type: ExternalName
  externalName: {{ include "moorage.hostOf" (list . "gateway") }}.{{ .Values.openLocal.clusterDomain }}
  ports:
    - {name: open-local, port: 23000}
{{- end }}

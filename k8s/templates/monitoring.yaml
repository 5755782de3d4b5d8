{{- if .Values.serviceMonitor.enabled }}
{{- $labels := merge (include "moorage.release" . | fromYaml) .Values.serviceMonitor.labels }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "moorage.name" . }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{ toJson $labels }}
spec:
  selector:
    matchLabels: {{- include "moorage.release" . | nindent 6 }}
  endpoints:
    {{- $componentLabel := "__meta_kubernetes_service_label_app_kubernetes_io_component" }}
    - port: http
      interval: {{ .Values.serviceMonitor.interval }}
      relabelings:
        - {action: drop, sourceLabels: [{{ $componentLabel }}], regex: gateway}
    {{- range $component := ternary (list "gateway" "webhook") (list "gateway") (or .Values.webhook.enabled .Values.gates.enabled) }}
    {{- $values := ternary $.Values.gateway.tls $.Values.webhook (eq $component "gateway") }}
    {{- $scheme := ternary "https" "http" (or $values.enabled (eq $component "webhook")) }}
    - port: {{ $scheme }}
      scheme: {{ $scheme }}
      interval: {{ $.Values.serviceMonitor.interval }}
      {{- if eq $component "gateway" }}
      authorization:
        credentials: {name: {{ include "moorage.tokenSecret" $ | quote }}, key: metrics-token}
      {{- end }}
      {{- if eq $scheme "https" }}
      {{- $made := include "moorage.nameOf" (list $ (print $component "-tls")) }}
      tlsConfig:
        serverName: {{ include "moorage.hostOf" (list $ $component) }}
        ca:
          secret:
            name: {{ $values.existingClientSecret | default $values.existingSecret | default $made | quote }}
            key: ca.crt
      {{- end }}
      relabelings:
        - {action: keep, sourceLabels: [{{ $componentLabel }}], regex: {{ $component }}}
    {{- end }}
{{- end }}

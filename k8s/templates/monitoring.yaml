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
    - {port: http, interval: {{ .Values.serviceMonitor.interval }}}
    {{- range $component, $values := dict "gateway" .Values.gateway.tls "webhook" .Values.webhook }}
    {{- if $values.enabled }}
    {{- $made := include "moorage.nameOf" (list $ (print $component "-tls")) }}
    - port: https
      scheme: https
      interval: {{ $.Values.serviceMonitor.interval }}
      tlsConfig:
        serverName: {{ include "moorage.hostOf" (list $ $component) }}
        ca:
          secret:
            name: {{ $values.existingClientSecret | default $values.existingSecret | default $made | quote }}
            key: ca.crt
      relabelings:
        - {action: keep, sourceLabels: [__meta_kubernetes_service_label_app_kubernetes_io_component], regex: {{ $component }}}
    {{- end }}
    {{- end }}
{{- end }}

{{- define "moorage.secondSchedulerConfig" -}}
{{- $values := .Values.secondScheduler -}}
{{ include "moorage.schedulerConfig" (list . $values.name "scheduler") }}
{{- if not $values.sampling }}
percentageOfNodesToScore: 100
{{- end }}
extenders:
  - urlPrefix: {{ printf "%s/scheduler" (include "moorage.gatewayUrl" .) | quote }}
    filterVerb: predicates
    prioritizeVerb: priorities
    preemptVerb: preempt
    weight: {{ $values.weight }}
    nodeCacheCapable: true
    ignorable: {{ $values.ignorable }}
    httpTimeout: 5s
    {{- if .Values.gateway.tls.enabled }}
    enableHTTPS: true
    tlsConfig:
      serverName: {{ include "moorage.hostOf" (list . "gateway") }}
      caFile: /etc/moorage/tls/ca.crt
      certFile: /etc/moorage/tls/tls.crt
      keyFile: /etc/moorage/tls/tls.key
    {{- end }}
{{- end }}

{{- if .Values.secondScheduler.enabled }}
{{- $it := list . "scheduler" }}
{{- $values := .Values.secondScheduler }}
{{- $config := include "moorage.secondSchedulerConfig" . }}
{{- $secret := and .Values.gateway.tls.enabled (include "moorage.clientSecret" .) }}
{{- include "moorage.schedulerSupport" (list . $config "scheduler") }}
---
apiVersion: apps/v1
kind: Deployment
{{ include "moorage.metadata" $it }}
spec:
  replicas: {{ $values.replicas }}
  selector:
    matchLabels: {{- include "moorage.selector" $it | nindent 6 }}
  template:
    metadata:
      labels: {{ include "moorage.podLabels" $it }}
      annotations: {{ merge (dict "moorage.dev/config-hash" (sha256sum $config) "moorage.dev/scheduler-name" $values.name) .Values.pods.annotations | toJson }}
    spec:
      {{- include "moorage.placement" $it | nindent 6 }}
      {{- include "moorage.schedulerPod" (list . $values.resources $secret "scheduler") | nindent 6 }}
{{- include "moorage.disruptionBudget" (list . $values.replicas "scheduler") }}
{{- end }}

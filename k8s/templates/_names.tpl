{{/* Templates that concern one component take `(list $ "component")`. */}}

{{- define "moorage.name" -}}
{{- $name := ternary .Release.Name (printf "%s-moorage" .Release.Name) (contains "moorage" .Release.Name) -}}
{{- $name | replace "." "-" | trunc 40 | trimSuffix "-" -}}
{{- end }}

{{- define "moorage.nameOf" -}}
{{ include "moorage.name" (first .) }}-{{ last . }}
{{- end }}

{{- define "moorage.hostOf" -}}
{{ include "moorage.nameOf" . }}.{{ (first .).Release.Namespace }}.svc
{{- end }}

{{- define "moorage.portOf" -}}
{{- $ports := dict "gateway" 8713 "console" 8714 "filter" 8721 "prioritize" 8722 "queue-policy" 8723 -}}
{{- $more := dict "watcher" 8724 "controller" 8725 "agent" 8726 "webhook" 8727 "redis" 6379 "volcano" 8715 "open-local" 23000 -}}
{{- get (merge $ports $more) . -}}
{{- end }}

{{- define "moorage.release" -}}
app.kubernetes.io/name: moorage
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "moorage.selector" -}}
{{ include "moorage.release" (first .) }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "moorage.labels" -}}
{{ include "moorage.selector" . }}
app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end }}

{{- define "moorage.metadata" -}}
metadata:
  name: {{ include "moorage.nameOf" . }}
  namespace: {{ (first .).Release.Namespace | quote }}
  labels: {{- include "moorage.labels" . | nindent 4 }}
{{- end }}

{{- define "moorage.credentials" -}}
{{ .Values.existingSecret | default (include "moorage.nameOf" (list . "credentials")) }}
{{- end }}

{{- define "moorage.gatewayUrl" -}}
{{- $scheme := ternary "https" "http" .Values.gateway.tls.enabled -}}
{{- $own := printf "%s://%s:8713" $scheme (include "moorage.hostOf" (list . "gateway")) -}}
{{- .Values.gateway.url | default $own | trimSuffix "/" -}}
{{- end }}

{{/* Without the secret, which the installer adds. */}}
{{- define "moorage.volcanoUrl" -}}
http://{{ include "moorage.hostOf" (list . "gateway") }}:{{ include "moorage.portOf" "volcano" }}
{{- end }}

{{- define "moorage.tokenSecret" -}}
{{ .Values.gateway.existingTokenSecret | default (include "moorage.nameOf" (list . "tokens")) }}
{{- end }}

{{- define "moorage.serverSecret" -}}
{{ .Values.gateway.tls.existingSecret | default (include "moorage.nameOf" (list . "gateway-tls")) }}
{{- end }}

{{- define "moorage.clientSecret" -}}
{{ .Values.gateway.tls.existingClientSecret | default (include "moorage.nameOf" (list . "client-tls")) }}
{{- end }}

{{- define "moorage.redisSecret" -}}
{{- $made := and .Values.redis.tls.enabled (not .Values.redis.url) -}}
{{ .Values.redis.tls.existingSecret | default (ternary (include "moorage.nameOf" (list . "redis-tls")) "" $made) }}
{{- end }}

{{- define "moorage.webhookSecret" -}}
{{ .Values.webhook.existingSecret | default (include "moorage.nameOf" (list . "webhook-tls")) }}
{{- end }}

{{/* The workers that run, as JSON. Gates need only the one that admits jobs. */}}
{{- define "moorage.workers" }}
{{- $workers := list }}
{{- range $name, $values := dict "filter" .Values.filter "prioritize" .Values.prioritize "queue-policy" .Values.queuePolicy }}
  {{- if and $values.replicas (or $.Values.extender.enabled (eq $name "queue-policy")) }}
    {{- $workers = append $workers $name }}
  {{- end }}
{{- end }}
{{- toJson $workers }}
{{- end }}

{{/* The flags that name the workers with no replica, as JSON. */}}
{{- define "moorage.without" }}
{{- $flags := list (ternary "" "--without=prioritize" (gt (int .Values.prioritize.replicas) 0)) }}
{{- append $flags (ternary "" "--without=queue-policy" (gt (int .Values.queuePolicy.replicas) 0)) | compact | toJson }}
{{- end }}

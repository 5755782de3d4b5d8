{{/* The parts that pods share. */}}

{{- define "moorage.imageName" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}{{ with .Values.image.digest }}@{{ . }}{{ end }}
{{- end }}

{{- define "moorage.image" -}}
image: {{ include "moorage.imageName" . | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{- end }}

{{/* Takes `(list $ user)`. */}}
{{- define "moorage.podBasics" -}}
{{- $ := first . -}}
{{- /* A Service's link variables, such as MOORAGE_PORT, would be taken for flags. */ -}}
enableServiceLinks: false
priorityClassName: {{ $.Values.pods.priorityClassName | default (include "moorage.name" $) | quote }}
{{- with $.Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
securityContext:
  runAsUser: {{ last . }}
  runAsGroup: {{ last . }}
  seccompProfile: {type: RuntimeDefault}
  {{- if last . }}
  runAsNonRoot: true
  fsGroup: {{ last . }}
  {{- else }}
  seLinuxOptions: {type: spc_t}  # Or SELinux keeps it from the node's files.
  {{- end }}
{{- end }}

{{- define "moorage.confined" -}}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* For a container that runs a `moorage` command other than a service. */}}
{{- define "moorage.command" -}}
{{ include "moorage.image" . }}
{{ include "moorage.confined" . }}
resources:
  requests: {cpu: 10m, memory: 96Mi}
  limits: {memory: 256Mi}
{{- end }}

{{- define "moorage.schedulerName" -}}
{{- $bootstrap := and (include "moorage.bootstraps" .) (include "moorage.nameOf" (list . "bootstrap")) -}}
schedulerName: {{ .Values.pods.schedulerName | default $bootstrap | default "default-scheduler" | quote }}
{{- end }}

{{- define "moorage.placement" -}}
{{- $ := first . -}}
{{- $selector := include "moorage.selector" . | fromYaml | toJson -}}
{{ include "moorage.schedulerName" $ }}
nodeSelector: {{ toJson $.Values.pods.nodeSelector }}
tolerations:
  {{- range $.Values.pods.tolerations }}
  - {{ toJson . }}
  {{- end }}
  {{- /* By default a pod stays on a dead node for five minutes. */}}
  {{- range list "not-ready" "unreachable" }}
  - {key: node.kubernetes.io/{{ . }}, operator: Exists, effect: NoExecute, tolerationSeconds: 30}
  {{- end }}
{{- if $.Values.pods.affinity }}
affinity: {{ toJson $.Values.pods.affinity }}
{{- else }}
affinity:
  podAntiAffinity:
    preferredDuringSchedulingIgnoredDuringExecution:
      {{- range $key, $weight := dict "kubernetes.io/hostname" 100 "topology.kubernetes.io/zone" 50 }}
      - weight: {{ $weight }}
        podAffinityTerm:
          topologyKey: {{ $key }}
          labelSelector: {matchLabels: {{ $selector }}}
      {{- end }}
{{- end }}
{{- end }}

{{- define "moorage.podLabels" -}}
{{ merge (include "moorage.labels" . | fromYaml) (first .).Values.pods.labels | toJson }}
{{- end }}

{{/* Takes `(list scheme readinessPath)`. Liveness is patient: loading a large cluster keeps a process busy. */}}
{{- define "moorage.probes" -}}
startupProbe:
  httpGet: {path: /healthz, port: http, scheme: {{ first . }}}
  periodSeconds: 2
  timeoutSeconds: 2
  failureThreshold: 90
livenessProbe:
  httpGet: {path: /healthz, port: http, scheme: {{ first . }}}
  periodSeconds: 10
  timeoutSeconds: 5
  failureThreshold: 6
readinessProbe:
  httpGet: {path: {{ last . }}, port: http, scheme: {{ first . }}}
  periodSeconds: 3
  timeoutSeconds: 3
{{- end }}

{{/* An empty host is every address of both families. It is a flag, since an empty variable counts as unset. */}}
{{- define "moorage.listening" -}}
- --host=
- --port={{ include "moorage.portOf" . }}
{{- end }}

{{- define "moorage.environment" -}}
- {name: MOORAGE_NAMESPACE, value: {{ quote .Release.Namespace }}}
- {name: MOORAGE_LOG_LEVEL, value: {{ .Values.logLevel }}}
{{- end }}

{{- define "moorage.redisEnvironment" -}}
{{- $redis := .Values.redis -}}
{{- $secret := $redis.passwordSecret | default (include "moorage.credentials" .) -}}
{{- $url := $redis.url -}}
{{- if not $url -}}
  {{- $scheme := ternary "rediss" "redis" $redis.tls.enabled -}}
  {{- $url = printf "%s://%s:6379" $scheme (include "moorage.hostOf" (list . "redis")) -}}
{{- end -}}
{{- if include "moorage.redisSecret" . -}}
  {{- $url = printf "%s%sssl_ca_certs=/etc/moorage/redis/ca.crt" $url (ternary "&" "?" (contains "?" $url)) -}}
  {{- if $redis.tls.clientCertificate -}}
    {{- $url = print $url "&ssl_certfile=/etc/moorage/redis/tls.crt&ssl_keyfile=/etc/moorage/redis/tls.key" -}}
  {{- end -}}
{{- end -}}
- {name: MOORAGE_REDIS_URL, value: {{ quote $url }}}
- name: MOORAGE_REDIS_PASSWORD
  valueFrom: {secretKeyRef: {name: {{ quote $secret }}, key: redis-password}}
{{- if contains "+sentinel:" $url }}
- name: MOORAGE_SENTINEL_PASSWORD
  valueFrom: {secretKeyRef: {name: {{ quote $secret }}, key: sentinel-password, optional: true}}
{{- end }}
{{- end }}

{{/* Takes `(list $ replicas "component")`. A lone replica gets none, since it could only block a drain. */}}
{{- define "moorage.disruptionBudget" -}}
{{- if gt (int (index . 1)) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "moorage.metadata" . }}
spec:
  maxUnavailable: 1
  {{- if semverCompare ">=1.27-0" (first .).Capabilities.KubeVersion.Version }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  {{- end }}
  selector:
    matchLabels: {{- include "moorage.selector" . | nindent 6 }}
{{- end }}
{{- end }}

{{- define "moorage.serviceAccount" }}
---
apiVersion: v1
kind: ServiceAccount
{{ include "moorage.metadata" . }}
automountServiceAccountToken: false
{{- end }}

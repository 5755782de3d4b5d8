{{/*
One of Moorage's services: its account, Deployment, disruption budget and Service. Takes a dict:
  root, name, values    the chart, the `moorage` command, and its section of the values
  args                  its own flags
  secrets               variables, each with its key in the credentials
  tokens                variables, each with its key in the gateway's tokens
  tls                   the Secret of its certificate, if it serves HTTPS
  api, redis, settings  whether it needs each of these
  drains                whether it takes --drain
  headless              whether callers find each replica by DNS, ready or not
  morePorts             the names of its other ports
  servicePorts          those of them that its Service has too
  readiness, minReadySeconds, clusterIP, annotations
*/}}
{{- define "moorage.service" -}}
{{- $ := .root -}}
{{- $it := list $ .name -}}
{{- $port := include "moorage.portOf" .name -}}
{{- $drain := int $.Values.pods.drainSeconds -}}
{{- $redisSecret := and .redis (include "moorage.redisSecret" $) -}}
{{- $annotations := merge (dict) (.annotations | default dict) $.Values.pods.annotations -}}
{{- if .settings }}{{ $_ := set $annotations "moorage.dev/config-hash" (toJson $.Values.config | sha256sum) }}{{ end -}}
{{ include "moorage.serviceAccount" $it }}
---
apiVersion: apps/v1
kind: Deployment
{{ include "moorage.metadata" $it }}
spec:
  replicas: {{ .values.replicas }}
  minReadySeconds: {{ .minReadySeconds | default 0 }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {{- include "moorage.selector" $it | nindent 6 }}
  template:
    metadata:
      labels: {{ include "moorage.podLabels" $it }}
      annotations: {{ toJson $annotations }}
    spec:
      serviceAccountName: {{ include "moorage.nameOf" $it }}
      automountServiceAccountToken: {{ .api | default false }}
      terminationGracePeriodSeconds: {{ add $drain 15 }}
      {{- include "moorage.podBasics" (list $ 65532) | nindent 6 }}
      {{- include "moorage.placement" $it | nindent 6 }}
      containers:
        - name: {{ .name }}
          {{- include "moorage.image" $ | nindent 10 }}
          args:
            - {{ .name }}
            {{- include "moorage.listening" .name | nindent 12 }}
            {{- if .settings }}
            - --config=/etc/moorage/config/config.yaml
            {{- end }}
            {{- if .drains }}
            - --drain={{ $drain }}s
            {{- end }}
            {{- if .tls }}
            - --tls-cert-file=/etc/moorage/tls/tls.crt
            - --tls-key-file=/etc/moorage/tls/tls.key
            {{- end }}
            {{- range .args }}
            - {{ quote . }}
            {{- end }}
          env:
            {{- include "moorage.environment" $ | nindent 12 }}
            {{- if .redis }}
            {{- include "moorage.redisEnvironment" $ | nindent 12 }}
            {{- end }}
            {{- range $variable, $key := .secrets }}
            - name: {{ $variable }}
              valueFrom: {secretKeyRef: {name: {{ include "moorage.credentials" $ | quote }}, key: {{ $key }}}}
            {{- end }}
            {{- range $variable, $key := .tokens }}
            - name: {{ $variable }}
              valueFrom: {secretKeyRef: {name: {{ include "moorage.tokenSecret" $ | quote }}, key: {{ $key }}}}
            {{- end }}
          ports:
            - {name: http, containerPort: {{ $port }}}
            {{- range .morePorts }}
            - {name: {{ . }}, containerPort: {{ include "moorage.portOf" . }}}
            {{- end }}
          {{- include "moorage.probes" (list (ternary "HTTP" "HTTPS" (empty .tls)) (.readiness | default "/readyz")) | nindent 10 }}
          {{- if not (or .drains .headless) }}
          lifecycle:
            preStop: {exec: {command: [sleep, "{{ $drain }}"]}}
          {{- end }}
          resources: {{ toJson .values.resources }}
          {{- include "moorage.confined" $ | nindent 10 }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            {{- range $volume, $wanted := dict "config" .settings "tls" .tls "redis" $redisSecret }}
            {{- if $wanted }}
            - {name: {{ $volume }}, mountPath: /etc/moorage/{{ $volume }}, readOnly: true}
            {{- end }}
            {{- end }}
      volumes:
        - {name: tmp, emptyDir: {sizeLimit: 16Mi}}
        {{- if .settings }}
        - {name: config, configMap: {name: {{ include "moorage.nameOf" (list $ "config") }}}}
        {{- end }}
        {{- with .tls }}
        - {name: tls, secret: {secretName: {{ quote . }}}}
        {{- end }}
        {{- with $redisSecret }}
        - name: redis
          secret:
            secretName: {{ quote . }}
            {{- if not $.Values.redis.tls.clientCertificate }}
            items: [{key: ca.crt, path: ca.crt}]
            {{- end }}
        {{- end }}
{{- include "moorage.disruptionBudget" (list $ .values.replicas .name) }}
---
apiVersion: v1
kind: Service
{{ include "moorage.metadata" $it }}
spec:
  {{- if .headless }}
  clusterIP: None
  publishNotReadyAddresses: true
  {{- else if .clusterIP }}
  clusterIP: {{ quote .clusterIP }}
  {{- end }}
  {{- if eq .name "gateway" }}
  sessionAffinity: ClientIP  # It answers some of a scheduler's calls from what the calls before brought.
  {{- end }}
  selector: {{- include "moorage.selector" $it | nindent 4 }}
  ports:
    - {name: {{ ternary "http" "https" (empty .tls) }}, port: {{ $port }}, targetPort: http}
    {{- range .servicePorts }}
    - {name: {{ . }}, port: {{ include "moorage.portOf" . }}, targetPort: {{ . }}}
    {{- end }}
{{- end }}

{{- /*
The chart renders no Secret, so that two renders give the same bytes. `moorage secrets` makes them in the
cluster: in a Job for each revision, and every hour after that. services/moorage_cli/secrets/plan.py says
what the plan's fields mean.
*/}}
{{- $it := list . "secrets" }}
{{- $name := include "moorage.nameOf" $it }}
{{- $gateway := .Values.gateway }}
{{- $hasWebhook := or .Values.webhook.enabled .Values.gates.enabled }}

{{- $passwords := dict }}
{{- if not .Values.existingSecret }}
  {{- $_ := set $passwords (include "moorage.credentials" .) (list "worker-secret" "redis-password" "console-token") }}
{{- end }}
{{- if and .Values.extender.enabled (not $gateway.existingTokenSecret) }}
  {{- $_ := set $passwords (include "moorage.tokenSecret" .) (list "volcano-secret" "metrics-token") }}
{{- end }}

{{- $authorities := list }}
{{- $made := keys $passwords | sortAlpha }}
{{- $wanted := dict
  "gateway" (and .Values.extender.enabled $gateway.tls.enabled (not $gateway.tls.existingSecret))
  "webhook" (and $hasWebhook (not .Values.webhook.existingSecret))
  "redis" (and .Values.redis.tls.enabled (not .Values.redis.url) (not .Values.redis.tls.existingSecret)) }}
{{- range $component, $isWanted := $wanted }}
  {{- if $isWanted }}
    {{- $holders := list (dict "secret" (include "moorage.nameOf" (list $ (print $component "-tls"))) "host" (include "moorage.hostOf" (list $ $component))) }}
    {{- if eq $component "gateway" }}
      {{- $holders = append $holders (dict "secret" (include "moorage.clientSecret" $)) }}
    {{- end }}
    {{- $authorities = append $authorities $holders }}
    {{- range $holders }}{{ $made = append $made .secret }}{{ end }}
  {{- end }}
{{- end }}

{{- /* An annotation beside a Secret of the user's own is taken to mean that something else injects the authority. */}}
{{- $configurations := list }}
{{- range $suffix, $enabled := dict "placement" .Values.gates.enabled "overcommit" .Values.webhook.enabled }}
  {{- if and $enabled (not (and $.Values.webhook.existingSecret $.Values.webhook.annotations)) }}
    {{- $configurations = append $configurations (include "moorage.nameOf" (list $ $suffix)) }}
  {{- end }}
{{- end }}

{{- define "moorage.secretsJob" -}}
{{- $it := list . "secrets" -}}
backoffLimit: 6
template:
  metadata:
    labels: {{ include "moorage.podLabels" $it }}
    annotations: {{ toJson .Values.pods.annotations }}
  spec:
    restartPolicy: OnFailure
    serviceAccountName: {{ include "moorage.nameOf" $it }}
    automountServiceAccountToken: true
    {{- include "moorage.podBasics" (list . 65532) | nindent 4 }}
    {{- include "moorage.placement" $it | nindent 4 }}
    containers:
      - name: secrets
        {{- include "moorage.command" . | nindent 8 }}
        args: [secrets, {{ print "--namespace=" .Release.Namespace | quote }}, --configmap={{ include "moorage.nameOf" $it }}]
{{- end }}

{{- if or $made $configurations }}
{{- $plan := dict
  "labels" (include "moorage.release" . | fromYaml) "days" (int .Values.certificates.days)
  "passwords" $passwords "authorities" $authorities "readingOnce" (list "scheduler" "redis")
  "webhookSecret" (include "moorage.webhookSecret" .) "webhookConfigurations" $configurations }}
apiVersion: v1
kind: ConfigMap
{{ include "moorage.metadata" $it }}
data:
  plan.json: {{ toJson $plan | quote }}
{{- include "moorage.serviceAccount" $it }}
{{- include "moorage.role" (list . .Release.Namespace "secrets") }}
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [{{ $name }}], verbs: [get]}
  - {apiGroups: [""], resources: [pods], verbs: [list, delete]}
  {{- with $made }}
  - {apiGroups: [""], resources: [secrets], resourceNames: {{ toJson . }}, verbs: [get, create, patch]}
  {{- end }}
  {{- if and $configurations .Values.webhook.existingSecret }}
  - {apiGroups: [""], resources: [secrets], resourceNames: [{{ quote .Values.webhook.existingSecret }}], verbs: [get]}
  {{- end }}
{{- with $configurations }}
{{- include "moorage.role" (list $ "" "secrets") }}
rules:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: {{ toJson . }}
    verbs: [get, patch]
{{- end }}
{{- $job := include "moorage.secretsJob" . }}
---
# Not a hook: it is the pods that wait for it, and not Helm. A Job cannot be changed, so a change renames it.
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}-{{ list $job $plan .Release.Revision | toJson | sha256sum | trunc 8 }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "moorage.labels" $it | nindent 4 }}
spec: {{- $job | nindent 2 }}
---
apiVersion: batch/v1
kind: CronJob
{{ include "moorage.metadata" $it }}
spec:
  schedule: "17 * * * *"
  concurrencyPolicy: Replace
  successfulJobsHistoryLimit: 0
  jobTemplate:
    spec: {{- $job | nindent 6 }}
{{- end }}

{{- /* Version 0.1.0 rendered its Secrets. Helm deletes what is no longer rendered, unless it is marked first. */}}
{{- range $made }}
{{- $found := lookup "v1" "Secret" $.Release.Namespace . }}
{{- $annotations := dig "metadata" "annotations" dict $found }}
{{- if and (eq (get $annotations "meta.helm.sh/release-name") $.Release.Name) (not (hasKey $annotations "helm.sh/resource-policy")) }}
---
apiVersion: v1
kind: Secret
type: {{ $found.type }}
metadata:
  name: {{ . }}
  namespace: {{ quote $.Release.Namespace }}
  labels: {{ toJson $found.metadata.labels }}
  annotations: {helm.sh/resource-policy: keep}
data: {{ toJson $found.data }}
{{- end }}
{{- end }}

{{- /* How the API server reaches the webhook. Takes `(list $ "path")`. The Job of secrets.yaml adds the caBundle. */}}
{{- define "moorage.webhookClient" }}
{{- $ := first . -}}
service:
  namespace: {{ quote $.Release.Namespace }}
  name: {{ include "moorage.nameOf" (list $ "webhook") }}
  port: {{ include "moorage.portOf" "webhook" }}
  path: {{ index . 1 }}
{{- /* Version 0.1.0 rendered it for these two kinds of Secret, and Helm would remove what it stops rendering. */}}
{{- $secret := lookup "v1" "Secret" $.Release.Namespace (include "moorage.webhookSecret" $) }}
{{- $isRendered := dig "metadata" "annotations" "meta.helm.sh/release-name" "" $secret }}
{{- if ternary $isRendered (empty $.Values.webhook.annotations) (empty $.Values.webhook.existingSecret) }}
{{- with dig "data" "ca.crt" "" $secret }}
caBundle: {{ . }}
{{- end }}
{{- end }}
{{- end }}

{{- if or .Values.webhook.enabled .Values.gates.enabled }}
{{- $it := list . "webhook" }}
{{- $values := .Values.webhook }}
{{- include "moorage.service" (dict "root" . "name" "webhook" "values" $values "api" true "tls" (include "moorage.webhookSecret" .)) }}
{{- if .Values.gates.enabled }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ include "moorage.nameOf" (list . "placement") }}
  labels: {{- include "moorage.labels" $it | nindent 4 }}
  annotations: {{ toJson $values.annotations }}
webhooks:
  # This entry matches nothing. The controller copies it, with the selectors of each policy that gates pods.
  - name: template.placement.moorage.dev
    clientConfig: {{- include "moorage.webhookClient" (list . "/mutate/pods") | nindent 6 }}
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: 5
{{- end }}
{{- if $values.enabled }}
{{- include "moorage.role" (list . "" "webhook") }}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [list]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ include "moorage.nameOf" (list . "overcommit") }}
  labels: {{- include "moorage.labels" $it | nindent 4 }}
  annotations: {{ toJson $values.annotations }}
webhooks:
  - name: overcommit.moorage.dev
    clientConfig: {{- include "moorage.webhookClient" (list . "/mutate/nodes") | nindent 6 }}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes/status]}
    objectSelector:
      matchExpressions: [{key: moorage.dev/overcommit, operator: Exists}]
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore  # Or an outage would stop every opted-in node's status.
    timeoutSeconds: 5
{{- end }}
{{- end }}

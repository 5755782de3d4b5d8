{{- if .Values.webhook.enabled }}
{{- $it := list . "webhook" }}
{{- $values := .Values.webhook }}
{{- $secret := $values.existingSecret | default (include "moorage.nameOf" (list . "webhook-tls")) }}
{{- $data := include "moorage.secretData" (list . $secret) }}
{{- if not $values.existingSecret }}
  {{- $data = include "moorage.keptCertificate" $it }}
  {{- include "moorage.tlsSecret" (list . $data "webhook") }}
{{- end }}
{{- include "moorage.service" (dict "root" . "name" "webhook" "values" $values "api" true "tls" $secret) }}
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
    clientConfig:
      service:
        namespace: {{ quote .Release.Namespace }}
        name: {{ include "moorage.nameOf" $it }}
        port: {{ include "moorage.portOf" "webhook" }}
        path: /mutate/nodes
      {{- /* An annotation is taken to mean that something else injects the authority. */}}
      {{- if not (and $values.existingSecret $values.annotations) }}
      caBundle: {{ get (fromJson $data) "ca.crt" | required "webhook.existingSecret has no ca.crt; add it, or have it injected through webhook.annotations" }}
      {{- end }}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes/status]}
    objectSelector:
      matchExpressions: [{key: moorage.dev/overcommit, operator: Exists}]
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore  # Or an outage would stop every opted-in node's status.
    timeoutSeconds: 5
{{- end }}

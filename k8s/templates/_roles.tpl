{{/* Takes `(list $ "kind of binding" "namespace" "kind of role" "role" "component")`. */}}
{{- define "moorage.binding" }}
{{- $ := first . }}
{{- $account := include "moorage.nameOf" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ index . 1 }}
metadata:
  name: {{ list $account (index . 4 | trimPrefix "system:") | uniq | join "-" }}
  {{- with index . 2 }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "moorage.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ index . 3 }}, name: {{ index . 4 | quote }}}
subjects:
  - {kind: ServiceAccount, name: {{ $account }}, namespace: {{ quote $.Release.Namespace }}}
{{- end }}

{{/* A component's role, bound to its account. The rules follow. Takes `(list $ "namespace" "component")`. */}}
{{- define "moorage.role" }}
{{- $namespace := index . 1 }}
{{- $kind := ternary "ClusterRole" "Role" (empty $namespace) }}
{{- $name := include "moorage.nameOf" . }}
{{- include "moorage.binding" (list (first .) (print $kind "Binding") $namespace $kind $name (last .)) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ $name }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "moorage.labels" . | nindent 4 }}
{{- end }}

{{/* What the chart asks the cluster. `helm template` has no cluster, and needs these as values. */}}

{{/* A JSON list of names. The role's value varies between distributions, so only its presence counts. */}}
{{- define "moorage.controlPlaneNodes" -}}
{{- $names := .Values.controlPlaneNodes -}}
{{- if not $names -}}
  {{- range (lookup "v1" "Node" "" "").items -}}
    {{- $labels := .metadata.labels | default dict -}}
    {{- if or (hasKey $labels "node-role.kubernetes.io/control-plane") (hasKey $labels "node-role.kubernetes.io/master") -}}
      {{- $names = append $names .metadata.name -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- if not $names -}}
  {{- fail "found no control-plane node: name them in controlPlaneNodes, or use secondScheduler on a managed cluster" -}}
{{- end -}}
{{- $names | sortAlpha | toJson -}}
{{- end }}

{{- define "moorage.schedulerImage" -}}
{{- $image := .Values.schedulerImage -}}
{{- if not $image -}}
  {{- range (lookup "v1" "Pod" "kube-system" "").items -}}
    {{- if eq (get (.metadata.labels | default dict) "component") "kube-scheduler" -}}
      {{- $image = (first .spec.containers).image -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- required "set schedulerImage to a kube-scheduler image of the cluster's version" $image -}}
{{- end }}

{{/*
Not empty if Moorage's own pods need a scheduler that does not call Moorage. A release that already has one
keeps it until the installer has given every wired static pod a relay, since the installer waits for those pods.
*/}}
{{- define "moorage.bootstraps" -}}
{{- if .Values.bootstrapScheduler.enabled -}}
  true
{{- else if and .Values.staticPod.enabled (not .Values.staticPod.ignorable) -}}
  {{- if lookup "v1" "ConfigMap" .Release.Namespace (include "moorage.nameOf" (list . "bootstrap")) -}}
    {{- range (lookup "v1" "Pod" "kube-system" "").items -}}
      {{- $extender := get (.metadata.annotations | default dict) "moorage.dev/extender" -}}
      {{- if and $extender (not (hasPrefix "https://127.0.0.1:" $extender)) }}true{{ end -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- end }}

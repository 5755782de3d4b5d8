{{- /* What is wired in is written down, so that an upgrade that turns it off can take it out first. */}}
{{- $it := list . "wiring" }}
{{- $before := (lookup "v1" "ConfigMap" .Release.Namespace (include "moorage.nameOf" $it)).data | default dict }}
apiVersion: v1
kind: ConfigMap
{{ include "moorage.metadata" $it }}
data:
  staticPod: {{ toJson .Values.staticPod | quote }}
  volcano: {{ toJson .Values.volcano | quote }}
  {{- with .Values.volcano }}
  volcanoTarget: {{ ternary (printf "--namespace=%s --configmap=%s --key=%s" .namespace .configMap .key) "" .enabled | quote }}
  {{- end }}

{{- range $way, $jobs := dict "staticPod" "moorage.staticPodJobs" "volcano" "moorage.volcanoJob" }}
  {{- $values := get $.Values $way }}
  {{- $earlier := get $before $way | default "{}" | fromJson }}
  {{- if $values.enabled }}
    {{- include $jobs (dict "root" $ "values" $values "action" "install" "hook" "post-install,post-upgrade,post-rollback") }}
    {{- include $jobs (dict "root" $ "values" $values "action" "uninstall" "hook" "pre-delete") }}
  {{- else if $earlier.enabled }}
    {{- include $jobs (dict "root" $ "values" $earlier "action" "uninstall" "hook" "pre-upgrade") }}
  {{- end }}
{{- end }}

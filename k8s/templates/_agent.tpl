{{/*
What the agent mounts from its node, as a JSON list of {path, hostPath, type}. Never the kubelet's own
directory, which holds its keys and every pod's Secrets: only the socket's directory, and the config files.
*/}}
{{- define "moorage.agentMounts" -}}
{{- $root := "/var/lib/kubelet" -}}
{{- $arguments := join " " .Values.agent.extraArgs -}}
{{- $configs := list -}}
{{- range regexFindAll "--kubelet-config[= ]\\S+" $arguments -1 -}}
  {{- $configs = concat $configs (substr 17 -1 . | splitList "," | compact) -}}
{{- end -}}
{{- $configs = $configs | default (list (print $root "/config.yaml")) -}}
{{- if regexMatch "--kubelet-url|--enable-report-topology-policy=(?i:0|f)" $arguments -}}
  {{- $configs = list -}}
{{- end -}}

{{- $kubelet := clean .Values.agent.kubeletDir -}}
{{- $mounts := list -}}
{{- range prepend $configs (print $root "/pod-resources") -}}
  {{- $path := clean . -}}
  {{- $onHost := ternary (print $kubelet (trimPrefix $root $path)) $path (hasPrefix (print $root "/") (print $path "/")) -}}
  {{- if or (not (isAbs $path)) (hasPrefix (print (trimSuffix "/" $onHost) "/") (print $kubelet "/")) -}}
    {{- fail (printf "agent.extraArgs: --kubelet-config=%s must be the absolute path of a file or a directory of drop-ins, and not hold the kubelet's own directory" .) -}}
  {{- end -}}
  {{- $type := ternary "File" "Directory" (regexMatch "[.](ya?ml|json|conf)$" $path) -}}
  {{- $mounts = append $mounts (dict "path" $path "hostPath" $onHost "type" $type) -}}
{{- end -}}
{{- $mounts | uniq | toJson -}}
{{- end }}

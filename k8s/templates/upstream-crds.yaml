{{- /* Katalyst's kinds, where the agent or the webhook needs one that the cluster lacks. They are never removed. */}}
{{- $needed := dict "customnoderesources.node" .Values.agent.enabled "nodeovercommitconfigs.overcommit" .Values.webhook.enabled }}
{{- range $name, $enabled := $needed }}
  {{- $crd := $.Files.Get (printf "upstream-crds/%s.katalyst.kubewharf.io.yaml" $name) | fromYaml }}
  {{- $kind := printf "%s/%s/%s" $crd.spec.group (first $crd.spec.versions).name $crd.spec.names.kind }}
  {{- if and $enabled (not ($.Capabilities.APIVersions.Has $kind)) }}
---
{{ merge $crd (dict "metadata" (dict "annotations" (dict "helm.sh/resource-policy" "keep"))) | toYaml }}
  {{- end }}
{{- end }}

{{- /* Deleting a CRD would delete every object of its kind, so neither Helm nor Argo CD may. */}}
{{- define "moorage.keptCrd" -}}
{{- $kept := dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Delete=false,Prune=false" -}}
{{ merge . (dict "metadata" (dict "annotations" $kept)) | toYaml }}
{{- end }}

{{- if .Values.crds.enabled }}
{{- /* Helm would never upgrade those in crds/, so .helmignore hides that folder, and they are templates. */}}
{{- range .Files.Get "crds.yaml" | fromYamlArray }}
---
{{ include "moorage.keptCrd" . }}
{{- end }}

{{- /* Katalyst's kinds, where the agent or the webhook needs one that the cluster lacks. */}}
{{- $needed := dict "customnoderesources.node" .Values.agent.enabled "nodeovercommitconfigs.overcommit" .Values.webhook.enabled }}
{{- range $name, $enabled := $needed }}
  {{- $crd := $.Files.Get (printf "upstream-crds/%s.katalyst.kubewharf.io.yaml" $name) | fromYaml }}
  {{- $kind := printf "%s/%s/%s" $crd.spec.group (first $crd.spec.versions).name $crd.spec.names.kind }}
  {{- if and $enabled (not ($.Capabilities.APIVersions.Has $kind)) }}
---
{{ include "moorage.keptCrd" $crd }}
  {{- end }}
{{- end }}
{{- end }}

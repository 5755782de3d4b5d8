{{- /* Deleting a CRD would delete every object of its kind, so neither Helm nor Argo CD may. */}}
{{- define "moorage.keptCrd" -}}
{{- $kept := dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Delete=false,Prune=false" -}}
{{- $_ := set $kept "argocd.argoproj.io/compare-options" "IgnoreExtraneous" -}}
{{ merge . (dict "metadata" (dict "annotations" $kept)) | toYaml }}
{{- end }}

{{- /* Before Kubernetes 1.23 a schema has no rules. Moorage still checks them, and says Invalid. */}}
{{- define "moorage.removeRules" }}
{{- if kindIs "map" . }}{{ $_ := unset . "x-kubernetes-validations" }}{{ end }}
{{- if or (kindIs "map" .) (kindIs "slice" .) }}{{ range . }}{{ include "moorage.removeRules" . }}{{ end }}{{ end }}
{{- end }}

{{- if .Values.crds.enabled }}
{{- /* Helm would never upgrade those in crds/, so .helmignore hides that folder, and they are templates. */}}
{{- range .Files.Get "crds.yaml" | fromYamlArray }}
{{- if semverCompare "<1.23-0" $.Capabilities.KubeVersion.Version }}{{ include "moorage.removeRules" . }}{{ end }}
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

{{- /* Extenders apply to every profile of a scheduler, so it takes another process to go around one. */}}
{{- if include "moorage.bootstraps" . }}
{{- $it := list . "bootstrap" }}
{{- $config := include "moorage.schedulerConfig" (list . (include "moorage.nameOf" $it) "bootstrap") }}
{{- include "moorage.schedulerSupport" (list . $config "bootstrap") }}
{{- range $node := include "moorage.controlPlaneNodes" . | fromJsonArray }}
{{- $id := sha256sum $node | trunc 8 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "moorage.nameOf" $it }}-{{ $id }}
  namespace: {{ quote $.Release.Namespace }}
  labels: {{- include "moorage.labels" $it | nindent 4 }}
spec:
  replicas: 1
  selector:
    matchLabels:
      {{- include "moorage.selector" $it | nindent 6 }}
      moorage.dev/node: {{ quote $id }}
  template:
    metadata:
      labels:
        {{- include "moorage.labels" $it | nindent 8 }}
        moorage.dev/node: {{ quote $id }}
      annotations: {moorage.dev/config-hash: {{ sha256sum $config | quote }}}
    spec:
      # Even a DaemonSet's pods need a scheduler. One that names its node does not.
      nodeName: {{ quote $node }}
      tolerations: [{operator: Exists}]
      {{- include "moorage.schedulerPod" (list $ $.Values.bootstrapScheduler.resources "" "bootstrap") | nindent 6 }}
{{- end }}
{{- end }}

{{- /* Nothing would lift a gate once Moorage is gone. The webhook goes first, so that no pod is gated afterwards. */}}
{{- if .Values.gates.enabled }}
{{- $args := list "release" (print "--unregister=" (include "moorage.nameOf" (list . "placement"))) }}
{{- include "moorage.preDeleteJob" (dict "root" . "name" "release-gates" "container" "release" "weight" 100 "account" "controller" "args" $args) }}
{{- end }}

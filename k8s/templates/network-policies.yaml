{{- /* A peer for some of this release's pods. Takes `(list $ components)`. */}}
{{- define "moorage.peer" -}}
{{- $among := dict "key" "app.kubernetes.io/component" "operator" "In" "values" (last .) -}}
{{- dict "podSelector" (dict "matchLabels" (include "moorage.release" (first .) | fromYaml) "matchExpressions" (list $among)) | toJson -}}
{{- end }}

{{- if .Values.networkPolicy.enabled }}
{{- $values := .Values.networkPolicy }}
{{- $monitoring := ternary $values.monitoringFrom list .Values.serviceMonitor.enabled }}
{{- $workers := list "filter" "prioritize" "queue-policy" }}

{{- $callers := append $values.gatewayFrom (include "moorage.peer" (list . (list "scheduler" "installer")) | fromJson) }}
{{- /* The peers of the gateway's other ports. The console asks Volcano's port for the gateway's health. */}}
{{- $morePorts := dict "volcano" (append $values.gatewayFrom (include "moorage.peer" (list . (list "installer" "console")) | fromJson)) }}
{{- range $port, $caller := dict "volcano" .Values.volcano "open-local" .Values.openLocal }}
  {{- if $caller.enabled }}
    {{- $namespace := dict "namespaceSelector" (dict "matchLabels" (dict "kubernetes.io/metadata.name" $caller.namespace)) }}
    {{- $_ := set $morePorts $port (append (get $morePorts $port | default $values.gatewayFrom) $namespace) }}
  {{- end }}
{{- end }}
{{- if and .Values.staticPod.enabled (not .Values.gateway.tls.enabled) }}
  {{- range include "moorage.controlPlaneNodes" . | fromJsonArray }}
    {{- range dig "status" "addresses" list (lookup "v1" "Node" "" .) }}
      {{- if eq .type "InternalIP" }}
        {{- $callers = append $callers (dict "ipBlock" (dict "cidr" (print .address (ternary "/128" "/32" (contains ":" .address))))) }}
      {{- end }}
    {{- end }}
  {{- end }}
{{- end }}

{{- $peers := dict "gateway" (concat $callers $monitoring) "console" (concat $values.consoleFrom $monitoring) "agent" $monitoring }}
{{- range $workers }}
  {{- $_ := set $peers . (append $monitoring (include "moorage.peer" (list $ (list "gateway" "console")) | fromJson)) }}
{{- end }}
{{- range list "watcher" "controller" }}
  {{- $_ := set $peers . (append $monitoring (include "moorage.peer" (list $ (list "console")) | fromJson)) }}
{{- end }}
{{- $_ := set $peers "redis" (list (include "moorage.peer" (list . (concat $workers (list "watcher" "controller" "console"))) | fromJson)) }}

{{- /* No selector matches the control plane under every network plugin, so TLS guards these two. */}}
{{- $open := dict "webhook" (or .Values.webhook.enabled .Values.gates.enabled) "gateway" .Values.gateway.tls.enabled }}
{{- $_ := set $peers "webhook" list }}
{{- $absent := dict "redis" .Values.redis.url "console" (not (and .Values.console.enabled .Values.console.replicas)) "agent" (not .Values.agent.enabled) }}
{{- $_ := set $absent "gateway" (not .Values.extender.enabled) }}
{{- range $workers }}
  {{- $_ := set $absent . (not (has . (include "moorage.workers" $ | fromJsonArray))) }}
{{- end }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "moorage.metadata" (list . "closed") }}
spec:
  podSelector:
    matchLabels: {{- include "moorage.release" . | nindent 6 }}
  policyTypes: [Ingress]
{{- range $component, $from := $peers }}
{{- if and (or $from (get $open $component)) (not (get $absent $component)) }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "moorage.metadata" (list $ $component) }}
spec:
  podSelector:
    matchLabels: {{- include "moorage.selector" (list $ $component) | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: {{ include "moorage.portOf" $component }}, protocol: TCP}]
      {{- if not (get $open $component) }}
      from: {{- toYaml $from | nindent 8 }}
      {{- end }}
    {{- range $port, $callers := ternary $morePorts dict (eq $component "gateway") }}
    - ports: [{port: {{ include "moorage.portOf" $port }}, protocol: TCP}]
      from: {{- toYaml $callers | nindent 8 }}
    {{- end }}
{{- end }}
{{- end }}
{{- end }}

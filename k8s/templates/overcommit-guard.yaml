{{- /*
Without the webhook an overcommitted node falls back to its real size, and a kubelet that then restarts fails
the running pods that no longer fit. So the webhook is not removed while a node depends on it.
*/}}
{{- if .Values.webhook.enabled }}
{{- /* It runs before any scheduler is unwired, so that a refusal changes nothing. The watcher can only read. */}}
{{- $args := list "uninstall" "check" "--timeout=5s" }}
{{- include "moorage.preDeleteJob" (dict "root" . "name" "check-overcommit" "container" "check" "weight" -100 "account" "watcher" "args" $args) }}

{{- else if .Release.IsUpgrade }}
{{- /* An upgrade is refused as it is rendered, which leaves no failed revision. The rule is that of the Job. */}}
{{- $name := include "moorage.nameOf" (list . "overcommit") }}
{{- if lookup "admissionregistration.k8s.io/v1" "MutatingWebhookConfiguration" "" $name }}
  {{- $nodes := list }}
  {{- range $node := (lookup "v1" "Node" "" "").items }}
    {{- $annotations := $node.metadata.annotations | default dict }}
    {{- range list "cpu" "memory" }}
      {{- $published := get $annotations (print "moorage.dev/published-allocatable-" .) }}
      {{- $real := get $annotations (print "katalyst.kubewharf.io/original_allocatable_" .) }}
      {{- if and (hasKey ($node.metadata.labels | default dict) "moorage.dev/overcommit") $published (ne $published $real) }}
        {{- $nodes = append $nodes $node.metadata.name }}
      {{- end }}
    {{- end }}
  {{- end }}
  {{- with uniq $nodes }}
    {{- $more := ternary (printf " and %d more" (sub (len .) 10)) "" (gt (len .) 10) }}
    {{- fail (print
      "webhook.enabled cannot be turned off, since these nodes are overcommitted: " (join ", " (first (chunk 10 .))) $more
      ". Without the webhook, a kubelet that restarts would fail the running pods that no longer fit. "
      "Run `kubectl label nodes --all katalyst.kubewharf.io/overcommit_node_pool-`, "
      "drain the nodes that `kubectl get nodes -l moorage.dev/overcommit` still lists, and try again") }}
  {{- end }}
{{- end }}
{{- end }}

{{- /*
Without the webhook an overcommitted node falls back to its real size, and a kubelet that then restarts fails
the running pods that no longer fit. So the webhook is not removed while a node depends on it.
*/}}
{{- if .Values.webhook.enabled }}
{{- $it := list . "check-overcommit" }}
apiVersion: batch/v1
kind: Job
{{ include "moorage.metadata" $it }}
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-weight: "-100"  # Before any scheduler is unwired, so that a refusal changes nothing.
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    helm.sh/hook-output-log-policy: hook-failed
spec:
  backoffLimit: 0
  template:
    metadata:
      labels: {{ include "moorage.podLabels" $it }}
    spec:
      restartPolicy: Never
      serviceAccountName: {{ include "moorage.nameOf" (list . "watcher") }}  # It may list nodes, and write nothing.
      automountServiceAccountToken: true
      {{- include "moorage.podBasics" (list . 65532) | nindent 6 }}
      {{- include "moorage.placement" $it | nindent 6 }}
      containers:
        - name: check
          {{- include "moorage.image" . | nindent 10 }}
          args: [uninstall, check, --timeout=5s]
          resources:
            requests: {cpu: 10m, memory: 96Mi}
            limits: {memory: 256Mi}
          {{- include "moorage.confined" . | nindent 10 }}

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

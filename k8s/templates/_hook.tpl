{{/*
A Job that runs a `moorage` command before the release is deleted, and stops the deletion if it fails.
Takes a dict: root, name, container, weight, account (the service whose rights it has) and args.
*/}}
{{- define "moorage.preDeleteJob" }}
{{- $ := .root }}
{{- $it := list $ .name }}
apiVersion: batch/v1
kind: Job
{{ include "moorage.metadata" $it }}
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-weight: {{ quote .weight }}
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    helm.sh/hook-output-log-policy: hook-failed
spec:
  backoffLimit: 0
  template:
    metadata:
      labels: {{ include "moorage.podLabels" $it }}
    spec:
      restartPolicy: Never
      serviceAccountName: {{ include "moorage.nameOf" (list $ .account) }}
      automountServiceAccountToken: true
      {{- include "moorage.podBasics" (list $ 65532) | nindent 6 }}
      {{- include "moorage.placement" $it | nindent 6 }}
      containers:
        - name: {{ .container }}
          {{- include "moorage.command" $ | nindent 10 }}
          args: {{ toJson .args }}
{{- end }}

{{/*
The installer's Jobs are Helm hooks. Helm runs those one at a time, by weight, and stops at the first failure.
Both templates take a dict of root, action (install or uninstall), hook, and values: staticPod or volcano.
*/}}

{{/* Up to the pod's spec. Also takes suffix and weight. */}}
{{- define "moorage.installerJob" }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "moorage.nameOf" (list .root .action) }}-{{ .suffix }}
  namespace: {{ quote .root.Release.Namespace }}
  labels: {{- include "moorage.labels" (list .root "installer") | nindent 4 }}
  annotations:
    helm.sh/hook: {{ .hook }}
    helm.sh/hook-weight: {{ quote .weight }}
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 0  # It has rolled back. Another try would only restart the scheduler again.
  template:
    metadata:
      labels: {{- include "moorage.labels" (list .root "installer") | nindent 8 }}
    spec:
      restartPolicy: Never
{{- end }}

{{- define "moorage.staticPodJobs" }}
{{- $ := .root }}
{{- $job := . }}
{{- $values := .values }}
{{- $installs := eq .action "install" }}
{{- $tls := and $installs $.Values.gateway.tls.enabled }}
{{- $directories := prepend $values.extraHostPaths $values.kubernetesDir }}
{{- range $index, $node := include "moorage.controlPlaneNodes" $ | fromJsonArray }}
{{- include "moorage.installerJob" (merge (dict "suffix" (sha256sum $node | trunc 8) "weight" (add1 $index)) $job) }}
      # It needs no scheduler, and sees the network as the scheduler does.
      nodeName: {{ quote $node }}
      tolerations: [{operator: Exists}]
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      automountServiceAccountToken: false
      {{- include "moorage.podBasics" (list $ 0) | nindent 6 }}
      containers:
        - name: installer
          {{- include "moorage.command" $ | nindent 10 }}
          args:
            - {{ $job.action }}
            - static-pod
            - {{ print "--kubernetes-dir=" $values.kubernetesDir | quote }}
            - {{ print "--host-dir=" $values.kubernetesDir | quote }}
            - --timeout={{ $values.timeout }}
            {{- if $installs }}
            - {{ print "--url=" (include "moorage.gatewayUrl" $) | quote }}
            - --pin-address
            - --weight={{ $values.weight }}
            - {{ ternary "--ignorable" "--no-ignorable" $values.ignorable }}
            - {{ print "--image=" (include "moorage.imageName" $) | quote }}
            - --config=/etc/moorage/config/config.yaml
            - {{ ternary "--watchdog" "--no-watchdog" $values.watchdog }}
            - --while-service={{ include "moorage.nameOf" (list $ "static-pod") }}
            {{- if not $.Values.gateway.url }}
            - --follow-service={{ include "moorage.nameOf" (list $ "gateway") }}
            {{- end }}
            {{- with $values.relayPort }}
            - --relay-port={{ . }}
            {{- end }}
            {{- if $values.replaceOpenLocal }}
            - --replace-open-local
            {{- end }}
            {{- with $values.kubernetesVersion }}
            - {{ print "--kubernetes-version=" . | quote }}
            {{- end }}
            {{- end }}
            {{- if $tls }}
            - {{ print "--follow-secret=" (include "moorage.clientSecret" $) | quote }}
            - --tls-server-name={{ include "moorage.hostOf" (list $ "gateway") }}
            - --tls-ca-file=/etc/moorage/tls/ca.crt
            - --tls-cert-file=/etc/moorage/tls/tls.crt
            - --tls-key-file=/etc/moorage/tls/tls.key
            {{- end }}
          env:
            - {name: MOORAGE_NAMESPACE, value: {{ quote $.Release.Namespace }}}
          volumeMounts:
            {{- if $installs }}
            - {name: config, mountPath: /etc/moorage/config, readOnly: true}
            {{- end }}
            {{- range $number, $directory := $directories }}
            - {name: host-{{ $number }}, mountPath: {{ quote $directory }}}
            {{- end }}
            {{- if $tls }}
            - {name: tls, mountPath: /etc/moorage/tls, readOnly: true}
            {{- end }}
      volumes:
        {{- if $installs }}
        - {name: config, configMap: {name: {{ include "moorage.nameOf" (list $ "config") }}}}
        {{- end }}
        {{- range $number, $directory := $directories }}
        - {name: host-{{ $number }}, hostPath: {path: {{ quote $directory }}, type: Directory}}
        {{- end }}
        {{- if $tls }}
        - {name: tls, secret: {secretName: {{ include "moorage.clientSecret" $ | quote }}}}
        {{- end }}
{{- end }}
{{- end }}

{{/* The spec of a pod that may edit Volcano's ConfigMap, up to its container's arguments. */}}
{{- define "moorage.volcanoPod" -}}
serviceAccountName: {{ include "moorage.nameOf" (list . "installer") }}
automountServiceAccountToken: true
{{ include "moorage.podBasics" (list . 65532) }}
{{ include "moorage.placement" (list . "installer") }}
containers:
  - name: installer
    {{- include "moorage.command" . | nindent 4 }}
{{- end }}

{{/* That container's variables and arguments. More arguments may follow. */}}
{{- define "moorage.volcanoCommand" -}}
{{- $installs := eq .action "install" -}}
{{- if $installs }}
env:
  - name: MOORAGE_VOLCANO_SECRET
    valueFrom: {secretKeyRef: {name: {{ include "moorage.tokenSecret" .root | quote }}, key: volcano-secret}}
{{- end }}
args:
  - {{ .action }}
  - volcano
  {{- range include "moorage.volcanoFlags" . | fromJsonArray }}
  - {{ quote . }}
  {{- end }}
{{- end }}

{{- define "moorage.volcanoFlags" -}}
{{- $values := .values -}}
{{- $flags := list (print "--namespace=" $values.namespace) (print "--configmap=" $values.configMap) (print "--key=" $values.key) -}}
{{- $flags = append $flags (print "--url=" (include "moorage.volcanoUrl" .root)) -}}
{{- if eq .action "install" -}}
  {{- $flags = concat $flags (list (ternary "--ignorable" "--no-ignorable" $values.ignorable) (print "--if-managed=" $values.ifManaged)) -}}
  {{- $flags = concat $flags (list (ternary "--replace" "" $values.replace) (and $values.version (print "--volcano-version=" $values.version))) -}}
{{- else -}}
  {{- $flags = append $flags "--ignore-not-found" -}}
{{- end -}}
{{ compact $flags | toJson }}
{{- end }}

{{- define "moorage.volcanoJob" }}
{{- include "moorage.installerJob" (merge (dict "suffix" "volcano" "weight" 0) .) }}
      {{- include "moorage.volcanoPod" .root | nindent 6 }}
          {{- include "moorage.volcanoCommand" . | trim | nindent 10 }}
{{- end }}

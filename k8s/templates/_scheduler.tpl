{{/* The two kube-schedulers that the chart can run. */}}

{{/* A configuration with a profile and a lease of its own. Takes `(list $ "schedulerName" "component")`. */}}
{{- define "moorage.schedulerConfig" -}}
{{- $ := first . -}}
{{- $version := "v1beta1" -}}
{{- range $from, $each := dict "1.22" "v1beta2" "1.23" "v1beta3" "1.25" "v1" -}}
  {{- if semverCompare (printf ">=%s-0" $from) $.Capabilities.KubeVersion.Version }}{{ $version = $each }}{{ end -}}
{{- end -}}
apiVersion: kubescheduler.config.k8s.io/{{ $version }}
kind: KubeSchedulerConfiguration
enableProfiling: false
leaderElection:
  leaderElect: true
  resourceName: {{ include "moorage.nameOf" . }}
  resourceNamespace: {{ quote $.Release.Namespace }}
profiles:
  - schedulerName: {{ index . 1 | quote }}
{{- end }}

{{/* Its account, roles and ConfigMap. Takes `(list $ "config" "component")`. */}}
{{- define "moorage.schedulerSupport" }}
{{- $ := first . }}
{{- $component := last . }}
{{- include "moorage.serviceAccount" . }}
{{- /* The cluster's own roles, since what a scheduler reads changes with each version. */}}
{{- range list "system:kube-scheduler" "system:volume-scheduler" }}
  {{- include "moorage.binding" (list $ "ClusterRoleBinding" "" "ClusterRole" . $component) }}
{{- end }}
{{- include "moorage.binding" (list $ "RoleBinding" "kube-system" "Role" "extension-apiserver-authentication-reader" $component) }}
{{- include "moorage.role" (list $ $.Release.Namespace $component) }}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ include "moorage.nameOf" . }}]
    verbs: [get, update]
---
apiVersion: v1
kind: ConfigMap
{{ include "moorage.metadata" . }}
data:
  config.yaml: |
    {{- index . 1 | nindent 4 }}
{{- end }}

{{/* A pod's spec, but for its placement. Takes `(list $ resources "client Secret" "component")`. */}}
{{- define "moorage.schedulerPod" -}}
{{- $ := first . -}}
serviceAccountName: {{ include "moorage.nameOf" . }}
automountServiceAccountToken: true
{{ include "moorage.podBasics" (list $ 65532) }}
containers:
  - name: kube-scheduler
    image: {{ include "moorage.schedulerImage" $ | quote }}
    command: [kube-scheduler, --config=/etc/moorage/scheduler/config.yaml]
    ports:
      - {name: http, containerPort: 10259}
    {{- include "moorage.probes" (list "HTTPS" "/healthz") | nindent 4 }}
    resources: {{ index . 1 | toJson }}
    {{- include "moorage.confined" $ | nindent 4 }}
    volumeMounts:
      - {name: config, mountPath: /etc/moorage/scheduler, readOnly: true}
      {{- if index . 2 }}
      - {name: tls, mountPath: /etc/moorage/tls, readOnly: true}
      {{- end }}
volumes:
  - {name: config, configMap: {name: {{ include "moorage.nameOf" . }}}}
  {{- with index . 2 }}
  - {name: tls, secret: {secretName: {{ quote . }}}}
  {{- end }}
{{- end }}

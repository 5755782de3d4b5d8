{{- /* What the watchdog on each control-plane node reads. It acts as that node's scheduler. */}}
{{- if .Values.staticPod.enabled }}
{{- $it := list . "static-pod" }}
# Once this is gone, the watchdogs take Moorage out of the schedulers. It is a Service because a scheduler
# may read those without a role of this release, which would be gone too.
apiVersion: v1
kind: Service
{{ include "moorage.metadata" $it }}
spec:
  clusterIP: None
{{- if and .Values.staticPod.watchdog .Values.gateway.tls.enabled }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "moorage.metadata" $it }}
rules:
  - {apiGroups: [""], resources: [secrets], resourceNames: [{{ include "moorage.clientSecret" . | quote }}], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "moorage.metadata" $it }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ include "moorage.nameOf" $it }}}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: "system:kube-scheduler"}
{{- end }}
{{- end }}

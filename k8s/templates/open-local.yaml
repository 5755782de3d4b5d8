{{- /* open-local's driver can send no credential, so it gets a port with only its own routes. */}}
{{- if .Values.openLocal.enabled }}
{{- $it := list . "open-local" }}
{{- $port := include "moorage.portOf" "open-local" }}
apiVersion: v1
kind: Service
{{ include "moorage.metadata" $it }}
spec:
  selector: {{- include "moorage.selector" (list . "gateway") | nindent 4 }}
  ports:
    - {name: open-local, port: {{ $port }}, targetPort: open-local}
---
apiVersion: v1
kind: Service
metadata:
  name: open-local-scheduler-extender
  namespace: {{ quote .Values.openLocal.namespace }}
  labels: {{- include "moorage.labels" $it | nindent 4 }}
spec:
  # A selector could not reach the gateway's pods from the driver's namespace.
  type: ExternalName
  externalName: {{ include "moorage.hostOf" $it }}.{{ .Values.openLocal.clusterDomain }}
  ports:
    - {name: open-local, port: {{ $port }}}
{{- end }}

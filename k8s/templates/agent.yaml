{{- if .Values.agent.enabled }}
{{- $it := list . "agent" }}
{{- $values := .Values.agent }}
{{- $mounts := include "moorage.agentMounts" . | fromJsonArray }}
{{- include "moorage.serviceAccount" $it }}
{{- include "moorage.role" (list . "" "agent") }}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [list]}
  - {apiGroups: [""], resources: [nodes], verbs: [get]}
  - {apiGroups: [node.katalyst.kubewharf.io], resources: [customnoderesources], verbs: [get, create, patch]}
  - {apiGroups: [node.katalyst.kubewharf.io], resources: [customnoderesources/status], verbs: [patch]}
  {{- if contains "--kubelet-url" (join " " $values.extraArgs) }}
  - {apiGroups: [""], resources: [nodes/configz], verbs: [get]}
  {{- end }}
---
apiVersion: apps/v1
kind: DaemonSet
{{ include "moorage.metadata" $it }}
spec:
  updateStrategy:
    rollingUpdate: {maxUnavailable: 10%}
  selector:
    matchLabels: {{- include "moorage.selector" $it | nindent 6 }}
  template:
    metadata:
      labels: {{- include "moorage.labels" $it | nindent 8 }}
    spec:
      serviceAccountName: {{ include "moorage.nameOf" $it }}
      automountServiceAccountToken: true
      {{- /* Only user 0 may open the kubelet's socket. */}}
      {{- include "moorage.podBasics" (list . 0) | nindent 6 }}
      {{- include "moorage.schedulerName" . | nindent 6 }}
      nodeSelector: {{ toJson $values.nodeSelector }}
      tolerations: {{ toJson $values.tolerations }}
      containers:
        - name: agent
          {{- include "moorage.image" . | nindent 10 }}
          args:
            - agent
            {{- include "moorage.listening" "agent" | nindent 12 }}
            - --enable-report-topology-policy=true
            - --poll-interval=1s  # It cannot see the checkpoints, which lie beside the kubelet's keys.
            {{- range $values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            {{- include "moorage.environment" . | nindent 12 }}
            - {name: MOORAGE_NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            - {name: NODE_IP, valueFrom: {fieldRef: {fieldPath: status.hostIP}}}
          ports:
            - {name: http, containerPort: {{ include "moorage.portOf" "agent" }}}
          {{- include "moorage.probes" (list "HTTP" "/readyz") | nindent 10 }}
          resources: {{ toJson $values.resources }}
          {{- include "moorage.confined" . | nindent 10 }}
          volumeMounts:
            {{- range $index, $mount := $mounts }}
            - {name: kubelet-{{ $index }}, mountPath: {{ quote $mount.path }}, readOnly: true}
            {{- end }}
      volumes:
        {{- range $index, $mount := $mounts }}
        - {name: kubelet-{{ $index }}, hostPath: {path: {{ quote $mount.hostPath }}, type: {{ $mount.type }}}}
        {{- end }}
---
apiVersion: v1
kind: Service
{{ include "moorage.metadata" $it }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "moorage.selector" $it | nindent 4 }}
  ports:
    - {name: http, port: {{ include "moorage.portOf" "agent" }}, targetPort: http}
{{- end }}

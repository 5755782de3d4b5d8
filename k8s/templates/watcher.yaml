{{- include "moorage.service" (dict "root" . "name" "watcher" "values" .Values.watcher "api" true "redis" true "settings" true "headless" true) }}
{{- include "moorage.role" (list . "" "watcher") }}
rules:
  # Before a hold expires, the watcher asks whether its watch is hiding a change.
  - apiGroups: [""]
    resources: [pods, persistentvolumeclaims]
    verbs: [get]
  {{- range $group, $resources := include "moorage.watched" . | fromYaml }}
  - apiGroups: [{{ quote $group }}]
    resources: {{ toJson $resources }}
    verbs: [list, watch]
  {{- end }}

{{- define "moorage.watched" }}
"": [nodes, pods, persistentvolumeclaims, persistentvolumes]
apps: [deployments, replicasets, statefulsets]
argoproj.io: [rollouts]
batch: [jobs]
csi.aliyun.com: [nodelocalstorages]
group.kubeedge.io: [nodegroups]
local.openebs.io: [lvmnodes]
moorage.dev: [placementrules, queuepolicies, spreadpolicies]
node.katalyst.kubewharf.io: [customnoderesources]
overcommit.katalyst.kubewharf.io: [nodeovercommitconfigs]
policy.kubeedge.io: [propagationpolicies]
resource.k8s.io: [deviceclasses]
scheduling.volcano.sh: [podgroups, queues]
snapshot.storage.k8s.io: [volumesnapshotclasses, volumesnapshots]
storage.k8s.io: [csidrivers, csistoragecapacities, storageclasses]
topology.node.k8s.io: [noderesourcetopologies]
{{- end }}

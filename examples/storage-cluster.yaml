# Two nodes with open-local's volume groups, and a pod's two claims:
#
#   moorage up --cluster examples/storage-cluster.yaml
#   curl -d @examples/storage-filter.json 'http://127.0.0.1:8713/scheduler/predicates?dryRun=true'
#
# node-1 has 50Gi, which holds either claim but not both, so only node-2 is offered.
apiVersion: v1
kind: Node
metadata: {name: node-1}
---
apiVersion: v1
kind: Node
metadata: {name: node-2}
---
apiVersion: csi.aliyun.com/v1alpha1
kind: NodeLocalStorage
metadata: {name: node-1}
status:
  filteredStorageInfo: {volumeGroups: [pool]}
  nodeStorageInfo:
    volumeGroups: [{name: pool, allocatable: 53687091200}] # 50Gi
---
apiVersion: csi.aliyun.com/v1alpha1
kind: NodeLocalStorage
metadata: {name: node-2}
status:
  filteredStorageInfo: {volumeGroups: [pool]}
  nodeStorageInfo:
    volumeGroups: [{name: pool, allocatable: 107374182400}] # 100Gi
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: local-lvm}
provisioner: local.csi.aliyun.com
volumeBindingMode: WaitForFirstConsumer
parameters: {volumeType: LVM}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec:
  storageClassName: local-lvm
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 40Gi}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: log}
spec:
  storageClassName: local-lvm
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 30Gi}

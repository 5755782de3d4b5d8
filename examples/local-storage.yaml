# Six pods at once, each with two local volumes of open-local that take 70Gi together.
# Moorage puts one such pod on a node with a volume group of 100Gi, and lets the rest wait.
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: local-lvm
provisioner: local.csi.aliyun.com
volumeBindingMode: WaitForFirstConsumer
parameters:
  volumeType: LVM
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: db
spec:
  replicas: 6
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: db}
  template:
    metadata:
      labels: {app: db}
    spec:
      containers:
        - name: db
          image: postgres
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: log, mountPath: /log}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        storageClassName: local-lvm
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 40Gi}
    - metadata: {name: log}
      spec:
        storageClassName: local-lvm
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 30Gi}

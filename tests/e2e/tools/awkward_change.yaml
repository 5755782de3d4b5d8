apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db, namespace: shop}
spec: {replicas: 2}
---
apiVersion: v1
kind: Pod
metadata: {name: urgent, namespace: shop}
spec:
  priorityClassName: urgent
  nodeSelector: {role: full}
  tolerations: [{key: awkward}]
  containers: [{name: main, image: nginx, resources: {requests: {cpu: 900m}}}]
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: urgent}
value: 1000
---
apiVersion: v1
kind: Pod
metadata: {name: training, namespace: research}
spec:
  schedulerName: volcano
  containers: [{name: main, image: pytorch}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: typo, namespace: shop}
spec:
  selector: {matchLabels: {app: typo}}
  template:
    metadata: {labels: {app: typo}}
    spec:
      priorityClassName: urgnet
      containers: [{name: main, image: nginx}]

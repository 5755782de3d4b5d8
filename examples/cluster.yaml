# A small cluster in a file. Moorage follows changes to it, so edit it while this runs:
#
#   moorage up --cluster examples/cluster.yaml
#   curl -d @examples/filter.json 'http://127.0.0.1:8713/scheduler/predicates?dryRun=true'
#
# Of the four replicas of "web", one belongs on on-demand nodes and three on spot nodes.
# The on-demand one is running already, so the next pod is offered the spot nodes alone.
apiVersion: v1
kind: Node
metadata:
  name: on-demand-1
  labels: {capacity: on-demand}
status:
  allocatable: {cpu: "8", memory: 32Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: on-demand-2
  labels: {capacity: on-demand}
status:
  allocatable: {cpu: "8", memory: 32Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: spot-1
  labels: {capacity: spot}
status:
  allocatable: {cpu: "8", memory: 32Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata:
  name: spot-2
  labels: {capacity: spot}
status:
  allocatable: {cpu: "8", memory: 32Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: moorage.dev/v1alpha1
kind: SpreadPolicy
metadata:
  name: web
  namespace: default
spec:
  podSelector:
    matchLabels: {app: web}
  groups:
    - {name: on-demand, weight: 1, nodeSelector: {matchLabels: {capacity: on-demand}}}
    - {name: spot, weight: 3, nodeSelector: {matchLabels: {capacity: spot}}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: default
  uid: deployment-web
spec:
  replicas: 4
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers: [{name: web, image: nginx}]
---
apiVersion: apps/v1
kind: ReplicaSet
metadata:
  name: web-7d4b9
  namespace: default
  uid: replicaset-web-7d4b9
  labels: {app: web, pod-template-hash: 7d4b9}
  ownerReferences:
    - {apiVersion: apps/v1, kind: Deployment, name: web, uid: deployment-web, controller: true}
spec:
  replicas: 4
  selector:
    matchLabels: {app: web, pod-template-hash: 7d4b9}
  template:
    metadata:
      labels: {app: web, pod-template-hash: 7d4b9}
    spec:
      containers: [{name: web, image: nginx}]
---
apiVersion: v1
kind: Pod
metadata:
  name: web-7d4b9-first
  namespace: default
  uid: pod-web-7d4b9-first
  labels: {app: web, pod-template-hash: 7d4b9}
  ownerReferences:
    - {apiVersion: apps/v1, kind: ReplicaSet, name: web-7d4b9, uid: replicaset-web-7d4b9, controller: true}
spec:
  nodeName: on-demand-1
  containers: [{name: web, image: nginx}]
status:
  phase: Running

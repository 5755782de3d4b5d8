# What real clusters have and the sandbox's own dumps lack. Its nodes are tainted, to keep other pods off.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Node
    metadata: {name: full, uid: node-full, resourceVersion: "77", labels: {role: full, kubernetes.io/hostname: full.lan}}
    spec: {taints: [{key: awkward, effect: NoSchedule}]}
    status: {allocatable: {cpu: "2", memory: 8Gi, pods: "110"}}
  - apiVersion: v1
    kind: Node
    metadata: {name: disks, labels: {role: disks, kubernetes.io/hostname: disks.lan}}
    spec: {taints: [{key: awkward, effect: NoSchedule}]}
    status: {allocatable: {cpu: "8", memory: 8Gi, pods: "110"}}

  # Were it loaded, no pod could be created. Its Service does not exist.
  - apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingWebhookConfiguration
    metadata: {name: gatekeeper}
    webhooks:
      - name: gatekeeper.example.com
        clientConfig: {service: {namespace: absent, name: absent}}
        rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
        admissionReviewVersions: [v1]
        sideEffects: None

  # Its namespace, its classes and its owner are missing. It is preempted.
  - apiVersion: v1
    kind: Pod
    metadata:
      name: filler
      namespace: shop
      ownerReferences: [{apiVersion: v1, kind: ReplicationController, name: filler, uid: gone, controller: true}]
    spec:
      nodeName: full
      priority: -5
      priorityClassName: spare
      runtimeClassName: kata
      overhead: {cpu: 250m}
      containers: [{name: main, image: nginx, resources: {requests: {cpu: "1"}}}]
      ephemeralContainers: [{name: debugger, image: busybox}]
    status: {phase: Running, qosClass: Burstable}
  # Its owner is missing too, and it has to stay.
  - apiVersion: v1
    kind: Pod
    metadata:
      name: orphan
      namespace: shop
      ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: orphan, uid: lost, controller: true}]
    spec:
      nodeName: disks
      priority: 2000001000
      priorityClassName: system-node-critical
      containers: [{name: main, image: nginx}]
    status: {phase: Running}

  # A StatefulSet from a release with other hashes, on a cloud's disks. It is scaled, and must not roll.
  - apiVersion: storage.k8s.io/v1
    kind: StorageClass
    metadata: {name: cloud}
    provisioner: disks.example.com
    volumeBindingMode: WaitForFirstConsumer
  - apiVersion: apps/v1
    kind: StatefulSet
    metadata: {name: db, namespace: shop, uid: set-db}
    spec:
      replicas: 1
      selector: {matchLabels: {app: db}}
      template:
        metadata: {labels: {app: db}}
        spec:
          nodeSelector: {role: disks}
          tolerations: [{key: awkward}]
          containers: [{name: main, image: postgres}]
      volumeClaimTemplates:
        - metadata: {name: data}
          spec: &claim {storageClassName: cloud, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
  - apiVersion: v1
    kind: Pod
    metadata:
      name: db-0
      namespace: shop
      labels: {app: db, controller-revision-hash: db-other, statefulset.kubernetes.io/pod-name: db-0}
      ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: db, uid: set-db, controller: true}]
    spec:
      nodeName: disks
      containers: [{name: main, image: postgres}]
      volumes: [{name: data, persistentVolumeClaim: {claimName: data-db-0}}]
    status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: data-db-0, namespace: shop}
    spec: *claim

  # A bound claim whose pod waited in the dump: it is placed only if the two still belong together.
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: kept, namespace: shop, uid: claim-kept, annotations: {pv.kubernetes.io/bind-completed: "yes"}}
    spec: {<<: *claim, volumeName: kept}
    status: {phase: Bound}
  - apiVersion: v1
    kind: PersistentVolume
    metadata: {name: kept}
    spec:
      storageClassName: cloud
      accessModes: [ReadWriteOnce]
      capacity: {storage: 1Gi}
      csi: {driver: disks.example.com, volumeHandle: kept}
      claimRef: {namespace: shop, name: kept, uid: claim-kept}
    status: {phase: Bound}
  - apiVersion: v1
    kind: Pod
    metadata: {name: reader, namespace: shop}
    spec:
      nodeSelector: {role: disks}
      tolerations: [{key: awkward}]
      containers: [{name: main, image: nginx}]
      volumes: [{name: data, persistentVolumeClaim: {claimName: kept}}]
    status:
      phase: Pending
      conditions: [{type: PodScheduled, status: "False", reason: Unschedulable, message: an old reason}]

  - apiVersion: batch/v1
    kind: Job
    metadata: {name: done, namespace: shop}
    spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: busybox}]}}}
    status: {conditions: [{type: Complete, status: "True"}]}

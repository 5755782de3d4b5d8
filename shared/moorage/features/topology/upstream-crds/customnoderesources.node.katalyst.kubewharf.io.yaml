# The CustomNodeResource kind of Katalyst, with the fields that Moorage uses.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: customnoderesources.node.katalyst.kubewharf.io
spec:
  group: node.katalyst.kubewharf.io
  scope: Cluster
  names:
    kind: CustomNodeResource
    listKind: CustomNodeResourceList
    plural: customnoderesources
    singular: customnoderesource
    shortNames: [kcnr]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Policy, type: string, jsonPath: .status.topologyPolicy}
        - {name: Pinned CPUs, type: string, jsonPath: '.metadata.annotations.katalyst\.kubewharf\.io/guaranteed_cpus'}
        - {name: Heartbeat, type: date, jsonPath: '.metadata.annotations.moorage\.dev/heartbeat'}
        - {name: Error, type: string, jsonPath: '.metadata.annotations.moorage\.dev/report-error'}
      schema:
        openAPIV3Schema:
          description: The hardware layout of the node of the same name, and which pod holds what.
          type: object
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              description: Not read by Moorage.
              type: object
              x-kubernetes-preserve-unknown-fields: true
            status:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                topologyPolicy:
                  description: The kubelet's topology policy and scope, as in SingleNUMANodeContainerLevel.
                  type: string
                  default: none
                topologyZone:
                  description: >-
                    A tree of Socket, Numa and device zones. Each has a type and a name, and may have
                    resources, attributes, allocations and children.
                  type: array
                  items:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      type: {type: string}
                      name: {type: string}

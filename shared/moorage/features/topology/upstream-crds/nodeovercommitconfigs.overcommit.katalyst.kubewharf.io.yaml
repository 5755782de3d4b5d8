# The NodeOvercommitConfig kind of Katalyst, with the fields that Moorage uses.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodeovercommitconfigs.overcommit.katalyst.kubewharf.io
spec:
  group: overcommit.katalyst.kubewharf.io
  scope: Cluster
  names:
    kind: NodeOvercommitConfig
    listKind: NodeOvercommitConfigList
    plural: nodeovercommitconfigs
    singular: nodeovercommitconfig
    shortNames: [noc]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Pool, type: string, jsonPath: .spec.nodeOvercommitSelectorVal}
        - {name: CPU, type: string, jsonPath: .spec.resourceOvercommitRatio.cpu}
        - {name: Memory, type: string, jsonPath: .spec.resourceOvercommitRatio.memory}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: How far a pool of nodes is overcommitted.
          type: object
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              properties:
                nodeOvercommitSelectorVal:
                  description: >-
                    Selects the nodes whose label katalyst.kubewharf.io/overcommit_node_pool has this value.
                    Of several configs for one pool, the newest applies.
                  type: string
                resourceOvercommitRatio:
                  description: For cpu and memory, a number from 1 to 100 in quotes. A missing one is 1.
                  type: object
                  additionalProperties: {type: string}
            status:
              type: object
              properties:
                matchedNodeList:
                  description: The nodes to which this config applies.
                  type: array
                  items: {type: string}

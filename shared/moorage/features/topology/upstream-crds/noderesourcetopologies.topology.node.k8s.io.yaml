# The NodeResourceTopology kind, with the fields that Moorage uses.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: noderesourcetopologies.topology.node.k8s.io
  annotations:
    # The API server demands this key of every group under k8s.io.
    api-approved.kubernetes.io: unapproved, a reduced definition of an existing kind
spec:
  group: topology.node.k8s.io
  scope: Cluster
  names:
    kind: NodeResourceTopology
    listKind: NodeResourceTopologyList
    plural: noderesourcetopologies
    singular: noderesourcetopology
    shortNames: [node-res-topo]
  versions:
    - name: v1alpha2
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          description: What is free in each NUMA zone of the node of the same name.
          type: object
          required: [zones]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            topologyPolicies:
              description: The older way to give the policy and scope. Attributes override it.
              type: array
              items: {type: string}
            attributes:
              description: Such as topologyManagerPolicy and topologyManagerScope.
              type: array
              items:
                type: object
                required: [name, value]
                properties:
                  name: {type: string}
                  value: {type: string}
            zones:
              description: Moorage reads those of type Node, which are named node-0, node-1 and so on.
              type: array
              items:
                type: object
                required: [name, type]
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  name: {type: string}
                  type: {type: string}
                  costs:
                    description: The distance to each zone.
                    type: array
                    items:
                      type: object
                      required: [name, value]
                      properties:
                        name: {type: string}
                        value: {type: integer}
                  resources:
                    type: array
                    items:
                      type: object
                      required: [name, capacity, allocatable, available]
                      properties:
                        name: {type: string}
                        capacity: {x-kubernetes-int-or-string: true}
                        allocatable: {x-kubernetes-int-or-string: true}
                        available: {x-kubernetes-int-or-string: true}

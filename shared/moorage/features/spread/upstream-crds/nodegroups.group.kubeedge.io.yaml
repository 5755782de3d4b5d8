# The NodeGroup kind of nodes-grouping, with the fields that Moorage uses.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodegroups.group.kubeedge.io
spec:
  group: group.kubeedge.io
  scope: Namespaced
  names:
    kind: NodeGroup
    listKind: NodeGroupList
    plural: nodegroups
    singular: nodegroup
    shortNames: [ng]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      schema:
        openAPIV3Schema:
          description: A named set of nodes, for a PropagationPolicy to refer to.
          type: object
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              description: The members are the listed nodes together with those that match the labels.
              type: object
              properties:
                nodes:
                  description: Members by name.
                  type: array
                  items: {type: string}
                matchLabels:
                  description: Nodes that carry all of these labels are members. Empty matches none.
                  type: object
                  additionalProperties: {type: string}
            status:
              type: object
              properties:
                containedNodes:
                  description: The names of the current members.
                  type: array
                  items: {type: string}

# The LVMNode kind of OpenEBS LocalPV LVM, with the fields that Moorage uses. Others are kept as they are.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: lvmnodes.local.openebs.io
spec:
  group: local.openebs.io
  scope: Namespaced
  names:
    kind: LVMNode
    listKind: LVMNodeList
    plural: lvmnodes
    singular: lvmnode
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          description: The volume groups of the node with the same name.
          type: object
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            volumeGroups:
              type: array
              items:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                required: [name]
                properties:
                  name: {type: string}
                  free: {x-kubernetes-int-or-string: true}
                  thinPools:
                    type: array
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        name: {type: string}
                        free: {x-kubernetes-int-or-string: true}

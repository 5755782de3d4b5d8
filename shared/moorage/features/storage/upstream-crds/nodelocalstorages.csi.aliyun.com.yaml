# The NodeLocalStorage kind of open-local, with the fields that Moorage uses. Others are kept as they are.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodelocalstorages.csi.aliyun.com
spec:
  group: csi.aliyun.com
  scope: Cluster
  names:
    kind: NodeLocalStorage
    listKind: NodeLocalStorageList
    plural: nodelocalstorages
    singular: nodelocalstorage
    shortNames: [nls]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      schema:
        openAPIV3Schema:
          description: The local storage of the node with the same name. Sizes are bytes.
          type: object
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                nodeName: {type: string}
                spdkConfig:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    deviceType:
                      description: Any value marks a node that serves SPDK volumes only.
                      type: string
            status:
              type: object
              properties:
                filteredStorageInfo:
                  description: The names of the pools that may be used.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    volumeGroups: {type: array, items: {type: string}}
                    devices: {type: array, items: {type: string}}
                    mountPoints: {type: array, items: {type: string}}
                nodeStorageInfo:
                  description: Everything that the agent found, usable or not.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    volumeGroups:
                      type: array
                      items:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        properties:
                          name: {type: string}
                          allocatable: {type: integer, format: int64}
                    deviceInfo:
                      type: array
                      items:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        properties:
                          name: {type: string}
                          total: {type: integer, format: int64}
                          mediaType: {type: string}
                    mountPoints:
                      type: array
                      items:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        properties:
                          name: {type: string}
                          total: {type: integer, format: int64}
                          fsType: {type: string}
                          device: {type: string}

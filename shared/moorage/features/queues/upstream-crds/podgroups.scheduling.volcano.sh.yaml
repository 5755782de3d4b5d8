# Volcano's kind, with the fields that Moorage reads. Others are kept as they are given.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: podgroups.scheduling.volcano.sh
spec:
  group: scheduling.volcano.sh
  scope: Namespaced
  names: {kind: PodGroup, plural: podgroups, singular: podgroup, shortNames: [pg]}
  versions:
    - name: v1beta1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Queue, type: string, jsonPath: .spec.queue}
        - {name: Phase, type: string, jsonPath: .status.phase}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                queue: {type: string, default: default}
                minMember: {type: integer, format: int32, minimum: 0}
                minResources:
                  type: object
                  additionalProperties:
                    x-kubernetes-int-or-string: true
                    anyOf: [{type: integer}, {type: string}]
            status:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                phase: {type: string}

# Written by `make generate` from the feature load. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: loadpolicies.moorage.dev
spec:
  group: moorage.dev
  scope: Cluster
  names:
    kind: LoadPolicy
    listKind: LoadPolicyList
    plural: loadpolicies
    singular: loadpolicy
    categories: [moorage]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Mode, type: string, jsonPath: .spec.mode}
        - {name: CPU, type: integer, jsonPath: .spec.ceilings.cpu}
        - {name: Memory, type: integer, jsonPath: .spec.ceilings.memory}
        - {name: Nodes, type: integer, jsonPath: .status.nodes}
        - {name: Over, type: integer, jsonPath: .status.nodesOverCeiling}
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: Prefers nodes by what they really use, and keeps pods off those above a ceiling.
          type: object
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              required: [podSelector]
              properties:
                podSelector:
                  description: The pods, of any namespace, that the policy governs. Empty matches all.
                  type: object
                  properties:
                    matchLabels:
                      type: object
                      additionalProperties: {type: string}
                    matchExpressions:
                      type: array
                      items:
                        type: object
                        required: [key, operator]
                        x-kubernetes-validations:
                          - rule: "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)"
                            message: "In and NotIn need values, and Exists and DoesNotExist take none"
                        properties:
                          key: {type: string}
                          operator: {type: string, enum: [In, NotIn, Exists, DoesNotExist]}
                          values: {type: array, items: {type: string}}
                nodeSelector:
                  description: The nodes on which the ceilings apply. Empty or absent matches all.
                  type: object
                  properties:
                    matchLabels:
                      type: object
                      additionalProperties: {type: string}
                    matchExpressions:
                      type: array
                      items:
                        type: object
                        required: [key, operator]
                        x-kubernetes-validations:
                          - rule: "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)"
                            message: "In and NotIn need values, and Exists and DoesNotExist take none"
                        properties:
                          key: {type: string}
                          operator: {type: string, enum: [In, NotIn, Exists, DoesNotExist]}
                          values: {type: array, items: {type: string}}
                ceilings:
                  description: The most load that a node may have with the pod, in percent of its real allocatable.
                  type: object
                  properties:
                    cpu: {type: integer, minimum: 1, maximum: 100}
                    memory: {type: integer, minimum: 1, maximum: 100}
                mode:
                  description: Audit counts and logs what Enforce would reject, and changes nothing.
                  type: string
                  enum: [Enforce, Audit]
                  default: Enforce
            status:
              type: object
              properties:
                observedGeneration: {type: integer, format: int64}
                audit:
                  description: Under mode Audit, how many bound pods enforcing would move to another node, or leave without one.
                  type: object
                  properties:
                    move: {type: integer}
                    strand: {type: integer}
                    workloads:
                      type: array
                      items:
                        type: object
                        properties:
                          kind: {type: string}
                          namespace: {type: string}
                          name: {type: string}
                          move: {type: integer}
                          strand: {type: integer}
                          reason: {type: string}
                nodes: {type: integer, description: The nodes that nodeSelector matches.}
                sampledNodes: {type: integer, description: Those of them that have a sample.}
                nodesOverCeiling: {type: integer, description: Those of them whose load is above a ceiling.}
                conditions:
                  description: Ready says whether the policy applies, and MetricsAvailable how the last poll went.
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status, lastTransitionTime, reason, message]
                    properties:
                      type: {type: string}
                      status: {type: string, enum: ["True", "False", Unknown]}
                      observedGeneration: {type: integer, format: int64}
                      lastTransitionTime: {type: string, format: date-time}
                      reason: {type: string}
                      message: {type: string}

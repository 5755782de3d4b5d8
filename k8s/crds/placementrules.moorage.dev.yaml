# Written by `make generate` from the feature rules. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: placementrules.moorage.dev
spec:
  group: moorage.dev
  scope: Cluster
  names:
    kind: PlacementRule
    listKind: PlacementRuleList
    plural: placementrules
    singular: placementrule
    categories: [moorage]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Mode, type: string, jsonPath: .spec.mode}
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
        - {name: Fullest, type: number, jsonPath: '.status.fullest[0].used'}
        - {name: Max, type: integer, jsonPath: .spec.limit.max}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: A condition and a score, in CEL, over a pod and a node, and a limit per value of a node label.
          type: object
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              required: [podSelector]
              x-kubernetes-validations:
                - rule: "(has(self.require) && self.require != '') || (has(self.score) && self.score != '') || has(self.limit)"
                  message: "it needs require, score or limit"
              properties:
                podSelector:
                  description: The pods, of any namespace, that the rule governs. Empty matches all.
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
                require: {type: string, maxLength: 2048, description: A node is rejected unless this is true.}
                reason: {type: string, maxLength: 200, description: What the scheduler says of such a node.}
                score: {type: string, maxLength: 2048, description: A number from 0 to 10. Higher is preferred.}
                limit:
                  description: Caps the sum of the selected pods' amounts, for each value of a node label.
                  type: object
                  required: [topologyKey, max]
                  properties:
                    topologyKey: {type: string, minLength: 1, maxLength: 317, description: A node without this label is rejected.}
                    max: {type: integer, format: int64, minimum: 0}
                    amount: {type: string, maxLength: 2048, description: A CEL expression for what a pod counts as. The default is 1.}
                mode:
                  description: Audit counts and logs what Enforce would do, and changes nothing.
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
                fullest:
                  description: The values of the limit's label under which bound pods add up to the most.
                  type: array
                  items:
                    type: object
                    properties:
                      value: {type: string}
                      used: {type: number}
                conditions:
                  description: Ready says whether the rule compiles and is in effect.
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

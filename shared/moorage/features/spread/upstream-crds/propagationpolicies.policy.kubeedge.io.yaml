# The PropagationPolicy kind of nodes-grouping, with the fields that Moorage uses and a status added.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: propagationpolicies.policy.kubeedge.io
spec:
  group: policy.kubeedge.io
  scope: Namespaced
  names:
    kind: PropagationPolicy
    listKind: PropagationPolicyList
    plural: propagationpolicies
    singular: propagationpolicy
    shortNames: [pp]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
        - {name: Balanced, type: string, jsonPath: '.status.conditions[?(@.type=="Balanced")].status'}
        - {name: Actual/Wanted, type: string, jsonPath: .status.summary}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: Divides the replicas of the selected workloads among NodeGroups, by weight.
          type: object
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              required: [resourceSelectors]
              properties:
                resourceSelectors:
                  description: The workloads that the policy governs.
                  type: array
                  items:
                    type: object
                    required: [apiVersion, kind]
                    properties:
                      apiVersion: {type: string}
                      kind: {type: string}
                      namespace: {type: string, description: The policy's own if left out.}
                      name: {type: string, description: One workload. Overrides labelSelector.}
                      labelSelector:
                        description: Workloads by their labels. With neither this nor a name, all of the kind.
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
                              properties:
                                key: {type: string}
                                operator: {type: string}
                                values: {type: array, items: {type: string}}
                placement:
                  type: object
                  required: [staticWeightList]
                  properties:
                    staticWeightList:
                      type: array
                      items:
                        type: object
                        required: [nodeGroupNames, weight]
                        properties:
                          nodeGroupNames:
                            description: NodeGroups that share one quota.
                            type: array
                            items: {type: string}
                          weight:
                            description: This entry's share, relative to the other entries.
                            type: integer
                            format: int64
                            minimum: 1
            status:
              type: object
              properties:
                observedGeneration: {type: integer, format: int64}
                conditions:
                  description: Ready says whether the policy is valid, Balanced whether pods are where it wants them.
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
                summary:
                  description: Actual and wanted pods per group, as in "on-demand 3/3, spot 6/7".
                  type: string
                groups:
                  description: Pods per group, summed over all workloads.
                  type: array
                  items:
                    type: object
                    properties:
                      name: {type: string}
                      wanted: {type: integer}
                      actual: {type: integer}
                      nodes: {type: integer, description: How many nodes the group has.}
                workloads:
                  description: Pods per group, for each workload.
                  type: array
                  items:
                    type: object
                    properties:
                      kind: {type: string}
                      name: {type: string}
                      replicas: {type: integer}
                      groups:
                        type: array
                        items:
                          type: object
                          properties:
                            name: {type: string}
                            wanted: {type: integer}
                            actual: {type: integer}
                            unusable: {type: string, description: Why the workload's pods can never use the group.}

apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterspreadpolicies.moorage.dev
spec:
  group: moorage.dev
  scope: Cluster
  names:
    kind: ClusterSpreadPolicy
    listKind: ClusterSpreadPolicyList
    plural: clusterspreadpolicies
    singular: clusterspreadpolicy
    shortNames: [clusterspread]
    categories: [moorage]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Mode, type: string, jsonPath: .spec.mode}
        - {name: Enforce At, type: string, jsonPath: .spec.enforceAt}
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
        - {name: Balanced, type: string, jsonPath: '.status.conditions[?(@.type=="Balanced")].status'}
        - {name: Actual/Wanted, type: string, jsonPath: .status.summary}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: A SpreadPolicy for many namespaces. A policy in the pod's own namespace comes first.
          type: object
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              description: The wanted spread. What the API server cannot check is reported in the Ready condition.
              type: object
              required: [podSelector, groups]
              properties:
                podSelector:
                  description: The pods that the policy governs. Empty matches all.
                  type: object
                  properties: &labelSelector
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
                namespaceSelector:
                  description: The namespaces that the policy covers. By default all that are not exempt.
                  type: object
                  properties: *labelSelector
                groups:
                  description: The groups of nodes, in the order in which Overflow tries them.
                  type: array
                  minItems: 1
                  maxItems: 64
                  x-kubernetes-validations:
                    - rule: "self.all(one, self.exists_one(other, other.name == one.name))"
                      message: "two groups have the same name"
                    - rule: "self.exists(group, group.weight > 0)"
                      message: "no group has a positive weight"
                  items:
                    type: object
                    required: [name, nodeSelector]
                    x-kubernetes-validations:
                      - rule: "!has(self.min) || !has(self.max) || self.min <= self.max"
                        message: "min is above max"
                    properties:
                      name:
                        description: Names the group in the status. Unique within the policy.
                        type: string
                        minLength: 1
                        maxLength: 253
                      nodeSelector:
                        description: The nodes of the group.
                        type: object
                        properties: *labelSelector
                      weight:
                        description: The group's share of each workload, relative to the other groups.
                        type: integer
                        format: int32
                        minimum: 0
                        default: 1
                      min:
                        description: Pods of each workload that the group gets whatever its weight.
                        type: integer
                        format: int32
                        minimum: 0
                      max:
                        description: The most pods of each workload that the group may hold.
                        type: integer
                        format: int32
                        minimum: 0
                      tolerations:
                        description: Added to the pods that are pinned to the group, with enforceAt Admission.
                        type: array
                        maxItems: 16
                        items:
                          type: object
                          x-kubernetes-validations:
                            - rule: "!has(self.operator) || self.operator != 'Exists' || !has(self.value) || self.value == ''"
                              message: "a toleration with operator Exists takes no value"
                            - rule: "(has(self.operator) && self.operator == 'Exists') || (has(self.key) && self.key != '')"
                              message: "a toleration without a key needs operator Exists"
                          properties:
                            key: {type: string}
                            operator: {type: string, enum: [Equal, Exists]}
                            value: {type: string}
                            effect: {type: string, enum: [NoSchedule, PreferNoSchedule, NoExecute]}
                excludedOwnerKinds:
                  description: >-
                    Leaves out the pods of these kinds of owner, such as Job and StatefulSet.
                    Pod stands for the pods that have no owner.
                  type: array
                  maxItems: 32
                  x-kubernetes-validations:
                    - rule: "!('CronJob' in self)"
                      message: "a pod does not show its CronJob; name Job instead"
                  items: {type: string, maxLength: 63, pattern: "^[A-Z][A-Za-z0-9]{0,62}$"}
                enforceAt:
                  description: >-
                    Scheduling needs the extender. Admission needs the webhook, works with any scheduler,
                    and gives each pod its group as node affinity, which node autoscalers see.
                  type: string
                  enum: [Scheduling, Admission]
                  default: Scheduling
                rounding:
                  description: AcrossWorkloads keeps the ratio over many small workloads too.
                  type: string
                  enum: [PerWorkload, AcrossWorkloads]
                  default: PerWorkload
                overflowAfter:
                  description: >-
                    How long a pod waits for its group before it overflows, such as 90s.
                    By default the setting spread.overflowAfter at Scheduling, and 6m at Admission.
                  type: string
                  maxLength: 32
                  pattern: '^(0|([0-9]+([.][0-9]+)?(ms|s|m|h))+)$'
                whenFull:
                  description: >-
                    What a pod does when its group has no room. Wait leaves it Pending.
                    Overflow uses the other groups, in listed order, up to their max.
                  type: string
                  enum: [Wait, Overflow]
                  default: Wait
                rebalance:
                  description: Evict surplus pods, slowly and within their disruption budgets.
                  type: boolean
                  default: false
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
                conditions:
                  description: Ready says whether the policy is in effect, Balanced whether pods are where it wants them.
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
                      namespace: {type: string}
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

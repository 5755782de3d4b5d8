apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: queuepolicies.moorage.dev
spec:
  group: moorage.dev
  scope: Cluster
  names:
    kind: QueuePolicy
    listKind: QueuePolicyList
    plural: queuepolicies
    singular: queuepolicy
    categories: [moorage]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Queues, type: string, jsonPath: .spec.queues}
        - {name: Mode, type: string, jsonPath: .spec.mode}
        - {name: Enforce At, type: string, jsonPath: .spec.enforceAt}
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
        - {name: Held, type: integer, jsonPath: .status.heldJobs}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: Limits what jobs may use at once and over time, and protects Volcano's pods from eviction.
          type: object
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              x-kubernetes-validations:
                - rule: "!has(self.enforceAt) || self.enforceAt != 'Admission' || has(self.podSelector) || has(self.namespaceSelector)"
                  message: "enforceAt: Admission needs a podSelector or a namespaceSelector"
              properties:
                podSelector:
                  description: With this or namespaceSelector, the policy covers these pods under any scheduler.
                  type: object
                  properties: &selector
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
                namespaceSelector: {type: object, properties: *selector}
                enforceAt:
                  description: Scheduling holds pods in the extender, and Admission with a scheduling gate.
                  type: string
                  enum: [Scheduling, Admission]
                  default: Scheduling
                queues:
                  description: The Volcano queues that the policy covers. Empty covers all, unless it has a selector.
                  type: array
                  items: {type: string, minLength: 1}
                limits:
                  description: A job must fit within every one that applies to it.
                  type: array
                  maxItems: 64
                  items:
                    type: object
                    x-kubernetes-validations:
                      - rule: "(self.per == 'Label') == (has(self.label) && self.label != '')"
                        message: "per: Label needs a label, and no other takes one"
                      - rule: "has(self.maxRunningJobs) || (has(self.resources) && size(self.resources) > 0) || has(self.budget)"
                        message: "it needs maxRunningJobs, resources or a budget"
                    properties:
                      per:
                        description: Each queue, namespace or value of the label gets this limit to itself.
                        type: string
                        enum: [Queue, Namespace, Label]
                        default: Queue
                      label:
                        description: For per Label, the key. Jobs without it share one account per namespace.
                        type: string
                      nodeSelector:
                        description: Count only pods on these nodes, such as those of one GPU model.
                        type: object
                        properties: *selector
                      maxRunningJobs: {type: integer, format: int32, minimum: 0}
                      resources:
                        description: The most that the jobs may request together.
                        type: object
                        additionalProperties: &quantity
                          x-kubernetes-int-or-string: true
                          anyOf: [{type: integer}, {type: string}]
                          minimum: 0
                          pattern: '^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$'
                      budget:
                        description: Once it is spent, no new job is admitted until the next period.
                        type: object
                        required: [period, hours]
                        properties:
                          period: {type: string, enum: [Day, Week, Month], description: In UTC.}
                          hours:
                            description: Resource-hours, as quantities. 500m is half an hour.
                            type: object
                            minProperties: 1
                            additionalProperties: *quantity
                preemption:
                  type: object
                  properties:
                    minRuntime:
                      description: A pod is not preempted or reclaimed until it has run this long.
                      type: string
                      pattern: &duration '^(0|(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h))+)$'
                    maxEvictions:
                      description: The most pods of each queue that are evicted within the window.
                      type: integer
                      format: int32
                      minimum: 0
                    window: {type: string, pattern: *duration, default: 1h}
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
                  description: Ready says whether the policy is valid.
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
                heldJobs: {type: integer, description: Jobs that a limit holds back.}
                usage:
                  description: Usage against each limit, for each queue, namespace or label value.
                  type: array
                  items:
                    type: object
                    properties:
                      limit: {type: integer, description: The limit's index in spec.limits.}
                      per: {type: string}
                      subject: {type: string}
                      runningJobs: {type: integer}
                      maxRunningJobs: {type: integer}
                      resources:
                        type: array
                        items:
                          type: object
                          properties:
                            name: {type: string}
                            used: {type: string}
                            max: {type: string}
                      budget:
                        type: object
                        properties:
                          period: {type: string}
                          resetsAt: {type: string, format: date-time}
                          unknown: {type: string, description: Why the history cannot be read.}
                          hours:
                            type: array
                            items:
                              type: object
                              properties:
                                name: {type: string}
                                used: {type: string}
                                left: {type: string}
                                max: {type: string}
                evictions:
                  description: Evictions within the window, for each queue that has had any.
                  type: array
                  items:
                    type: object
                    properties:
                      queue: {type: string}
                      used: {type: integer}
                      max: {type: integer}

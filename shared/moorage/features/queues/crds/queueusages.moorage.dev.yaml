apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: queueusages.moorage.dev
spec:
  group: moorage.dev
  scope: Cluster
  names:
    kind: QueueUsage
    listKind: QueueUsageList
    plural: queueusages
    singular: queueusage
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Policy, type: string, jsonPath: .spec.policy}
        - {name: Scope, type: string, jsonPath: .spec.scope}
        - {name: Account, type: string, jsonPath: .spec.account}
        - {name: Counted Until, type: string, jsonPath: .spec.countedUntil}
      schema:
        openAPIV3Schema:
          description: >-
            The resource-hours that one account of a QueuePolicy has used. Moorage's controller writes it.
            It has no owner and no status, so that it outlives its policy and is in every backup.
          type: object
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              required: [policy, scope, account, countedUntil]
              properties:
                policy: {type: string, description: The QueuePolicy's name.}
                scope: {type: string, description: "What the limit counts by, such as `per Namespace`."}
                account: {type: string, description: "The queue, namespace or label value."}
                countedUntil: {type: string, format: date-time, description: The days reach up to this time.}
                days:
                  description: This month's and the last, in UTC.
                  type: array
                  items:
                    type: object
                    required: [date, hours]
                    properties:
                      date: {type: string, format: date}
                      hours:
                        description: By resource. CPU is in cores, and memory in bytes.
                        type: object
                        additionalProperties: {type: number, minimum: 0}

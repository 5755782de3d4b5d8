# Prometheus alerting rules for Moorage. They rely on no job name. See docs/operations.md.
groups:
  - name: moorage
    rules:
      - alert: MoorageGatewayDown
        # An install that uses gates alone has no gateway.
        expr: |
          absent(moorage_ready_workers)
            unless on () (moorage_gate_webhook_up and on () absent(last_over_time(moorage_ready_workers[1d])))
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No gateway of Moorage can be scraped.
          description: Pods that a policy concerns wait, and a scheduler with no relay places no pod at all. An ignorable scheduler places them unchecked. Look at the gateway's pods.

      - alert: MoorageNoWorkerReady
        expr: min by (namespace, kind) (moorage_ready_workers) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: A gateway of Moorage finds no ready {{ $labels.kind }} worker.
          description: Pods and jobs that a policy concerns wait. The gateway's /readyz has the cause.

      - alert: MoorageStateStale
        # The age is NaN until a worker has loaded its first state, and NaN passes no comparison.
        expr: moorage_state_age_seconds unless moorage_state_age_seconds <= 30
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The worker at {{ $labels.instance }} has no current view of the cluster.
          description: Pods that need a hold wait. Its /readyz says whether Redis, the watcher or the API server is the cause.

      - alert: MoorageNoWatcherLeads
        expr: absent(moorage_leader == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No watcher of Moorage leads.
          description: Changes in the cluster reach no worker. Look at the watcher's /readyz, and at Redis.

      - alert: MooragePodsGatedTooLong
        expr: max by (namespace) (moorage_gated_seconds) > 600
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: A pod has waited {{ $value | humanizeDuration }} for Moorage to lift its scheduling gate.
          description: Its groups may all be at their max, or Redis may be down. `moorage explain` and the pod's Events have the cause.

      - alert: MoorageWebhookDown
        expr: max by (namespace) (moorage_gate_webhook_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: New pods do not reach Moorage's webhook.
          description: Pods under a max cannot be created, and the others are placed unpinned. A policy's Ready condition has the cause.

      - alert: MoorageCallsFailing
        expr: |
          sum by (namespace, route) (rate(moorage_request_duration_seconds_count{status!="200", route!~"/apis/.*"}[5m]))
            / sum by (namespace, route) (rate(moorage_request_duration_seconds_count[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the calls to {{ $labels.route }} fail."
          description: The service's log has each cause, under "refused a call".

      - alert: MoorageCallsSlow
        expr: |
          histogram_quantile(0.99, sum by (namespace, route, le) (
            rate(moorage_request_duration_seconds_bucket{route=~"/schedule.*|/predicate|/prioritize|/jobEnqueueable"}[5m])
          )) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The slowest 1% of the calls to {{ $labels.route }} take {{ $value | humanizeDuration }}.
          description: A scheduler gives up after 5 s, and the pod then waits for another attempt. Give the gateway and the workers more CPU.

      - alert: MoorageHoldsExpiring
        expr: sum by (namespace) (increase(moorage_holds_expired_total[15m])) > 10
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Holds keep expiring before their pods are bound.
          description: A pod that is bound later can pass a limit. Find what delays binding, such as slow volumes, or raise holds.ttl.

      - alert: MooragePodsWaiting
        expr: max by (namespace, obstacle) (moorage_waiting_pods) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Moorage has kept pods waiting for 30 minutes (obstacle: {{ $labels.obstacle }})."
          description: moorage explain NAMESPACE/POD says why. Node autoscalers do not see these rejections, and may add no node.

      - alert: MooragePolicyInvalid
        expr: max by (namespace, kind) (moorage_invalid_policies) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Moorage cannot apply a {{ $labels.kind }}.
          description: The pods that it concerns may wait. moorage doctor names the object and the cause.

      - alert: MooragePolicyNotEnforced
        expr: max by (namespace, kind) (moorage_unenforced_policies) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A valid {{ $labels.kind }} is not being enforced.
          description: Its pods may go to a scheduler that does not call Moorage, as after an upgrade of the control plane, or it needs Volcano, the webhook or metrics. Its Ready condition and moorage doctor have the cause.

      - alert: MoorageNoMetrics
        expr: max by (namespace, resource) (moorage_metrics_api_up) == 0
        for: 3m
        labels: {severity: warning}
        annotations:
          summary: metrics.k8s.io gives Moorage no current samples of {{ $labels.resource }}.
          description: Without those of nodes, pods are placed by their requests and no load ceiling applies. Without those of pods, measured overcommit ratios fall to 1. moorage doctor has the cause.

      - alert: MoorageWritesFailing
        expr: sum by (namespace, action) (rate(moorage_controller_writes_total{result="failed"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Moorage's controller cannot write to the cluster (action: {{ $labels.action }})."
          description: Waiting pods wake late, and statuses go stale. The controller's log has each cause, under "cannot write", such as a missing permission or an admission policy.

      - alert: MoorageAgentStale
        expr: time() - moorage_agent_last_report_timestamp_seconds > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The agent at {{ $labels.instance }} has not confirmed its node's report for 5 minutes.
          description: NUMA placement on that node goes by old figures. The agent's /readyz has the cause.

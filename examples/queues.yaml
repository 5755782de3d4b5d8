# Each user may have 8 GPUs at once, and 5,000 GPU-hours a month. Ana submits two Jobs of 6 GPUs.
apiVersion: moorage.dev/v1alpha1
kind: QueuePolicy
metadata: {name: gpus-per-user}
spec:
  podSelector: {matchLabels: {queue: gpus}}
  limits:
    - per: Label
      label: example.com/user
      resources: {nvidia.com/gpu: 8}
      budget: {period: Month, hours: {nvidia.com/gpu: 5000}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: fit-1}
spec:
  parallelism: 6
  completions: 6
  template:
    metadata: {labels: {app: fit-1, queue: gpus, example.com/user: ana}}
    spec:
      restartPolicy: Never
      containers:
        - {name: main, image: example.com/train, resources: {limits: {nvidia.com/gpu: 1}}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: fit-2}
spec:
  parallelism: 6
  completions: 6
  template:
    metadata: {labels: {app: fit-2, queue: gpus, example.com/user: ana}}
    spec:
      restartPolicy: Never
      containers:
        - {name: main, image: example.com/train, resources: {limits: {nvidia.com/gpu: 1}}}

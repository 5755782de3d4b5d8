# For trying Moorage, and for clusters of up to about 50 nodes: one replica of each service, so a restart
# makes the pods under a limit wait for a moment. Add a way in, such as staticPod.enabled or gates.enabled.
gateway:
  replicas: 1
  resources: {requests: {cpu: 50m, memory: 80Mi}}
filter:
  replicas: 1
  resources: {requests: {cpu: 50m, memory: 72Mi}}
prioritize:
  replicas: 1
  resources: {requests: {cpu: 25m, memory: 72Mi}}
queuePolicy:
  replicas: 0  # QueuePolicies need 1.
  resources: {requests: {cpu: 25m, memory: 72Mi}}
watcher:
  replicas: 1
  resources: {requests: {cpu: 50m, memory: 120Mi}}
controller:
  replicas: 1
  resources: {requests: {cpu: 50m, memory: 120Mi}}
console:
  resources: {requests: {cpu: 10m, memory: 72Mi}}
webhook:
  replicas: 1
  resources: {requests: {cpu: 20m, memory: 88Mi}}
redis:
  resources: {requests: {cpu: 25m, memory: 24Mi}}
secondScheduler:
  replicas: 1
  resources: {requests: {cpu: 50m, memory: 64Mi}}

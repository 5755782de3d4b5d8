"""Every fault. Each plays a trial's burst around itself, and returns with every process running again."""

from functools import partial

from tests.chaos.faults import api_server, metrics, redis, scheduling, services

SERVICES = (
    "gateway",
    "filter",
    "prioritize",
    "queue-policy",
    "watcher",
    "controller",
    "console",
    "webhook",
    "agent",
)

FAULTS = {
    **{f"{kind}-killed": partial(services.killed, kind) for kind in SERVICES},
    **{f"{kind}-paused": partial(services.paused, kind) for kind in SERVICES},
    "every-filter-down": partial(services.down, ["filter"]),
    "every-worker-down": partial(services.down, ["filter", "prioritize", "queue-policy"]),
    "every-gateway-killed": partial(services.all_killed, "gateway"),
    "everything-killed": services.everything_killed,
    "watcher-deposed": services.watcher_deposed,
    "controller-deposed": services.controller_deposed,
    "rolling-restart": services.rolling_restart,
    "redis-restarted": redis.restarted,
    "redis-paused": redis.paused,
    "redis-flushed": redis.flushed,
    "redis-trimmed": redis.trimmed,
    "redis-out-of-memory": redis.out_of_memory,
    "redis-failed-over": redis.failed_over,
    "redis-switched-over": redis.switched_over,
    "api-server-restarted": api_server.restarted,
    "watch-expired": api_server.watch_expired,
    "watch-hung": api_server.watch_hung,
    "write-hung": api_server.write_hung,
    "throttled": api_server.throttled,
    "token-rotated": api_server.token_rotated,
    "crd-added-and-removed": api_server.crd_added_and_removed,
    "metrics-down": metrics.down,
    "metrics-lagging": metrics.lagging,
    "metrics-node-dropped": metrics.node_dropped,
    "scheduler-restarted": scheduling.restarted,
    "two-schedulers": scheduling.two_at_once,
    "pod-recreated": scheduling.pod_recreated,
    "node-deleted": scheduling.node_deleted,
}


async def no_fault(trial):
    await trial.burst.begin()
    await trial.go_on()

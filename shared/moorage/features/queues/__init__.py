"""Queue limits: caps jobs and resources per queue, namespace or user. See docs/queues.md."""

"""The webhook: publishes overcommitted allocatable as node statuses are written."""

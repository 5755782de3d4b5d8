"""The shared state: Redis, and each service's replica of it in memory."""

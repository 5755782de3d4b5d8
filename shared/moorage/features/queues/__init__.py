"""Queue limits and budgets: caps jobs, resources and hours per queue, namespace or user."""

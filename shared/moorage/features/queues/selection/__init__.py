"""The pods that a QueuePolicy selects, and the check that lets only admitted ones pass."""

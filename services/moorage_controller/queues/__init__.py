"""Queue limits: the controller's duties."""

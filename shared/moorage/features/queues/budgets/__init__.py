"""Budgets of resource-hours, and the QueueUsage objects that keep their history."""

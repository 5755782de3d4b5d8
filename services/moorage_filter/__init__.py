"""Decides which nodes may take a pod, takes holds, and trims preemption candidates."""

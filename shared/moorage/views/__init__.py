"""What people are shown: why a pod waits, and tables of the state. Pure, and built on the engine."""

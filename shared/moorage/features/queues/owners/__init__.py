"""The objects that own a job's pods, and how many pods they want."""

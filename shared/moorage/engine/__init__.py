"""Runs the policies over a cluster. Pure: the time is an argument, and recording is the caller's job."""

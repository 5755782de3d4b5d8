"""Moorage as users run it: real processes under a real control plane."""

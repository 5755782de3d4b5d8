"""Reads topology reports and NodeOvercommitConfigs into records."""

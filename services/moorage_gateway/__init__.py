"""Turns each scheduler's wire format into internal requests and routes them by verb."""

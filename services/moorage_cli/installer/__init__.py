"""Wires Moorage into a scheduler and takes it out again. docs/installer.md describes the behaviour."""

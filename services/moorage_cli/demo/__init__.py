"""`moorage demo`: the examples, played in the sandbox."""

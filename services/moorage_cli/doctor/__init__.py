"""`moorage doctor`: gathers evidence, and turns it into findings with pure checks."""

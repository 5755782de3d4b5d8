"""`moorage simulate`: a cluster's dump and a change, played through in the sandbox."""

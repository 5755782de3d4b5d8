"""A cluster with Moorage in it, built so that any part can be broken."""

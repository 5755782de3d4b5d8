"""The flags of each command. A module has a `register(app)`, and its commands import lazily."""

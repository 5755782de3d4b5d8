"""The built-in policies. They are pure, and import the model alone."""

"""Opt-in runs on real components: `make test-compose`, `test-installer` and `test-schedulers`."""

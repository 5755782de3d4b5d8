"""Marks the tests that `make test` leaves out for their length."""

import os

import pytest


def only_under(target):
    """`make TARGET` sets the variable."""
    return pytest.mark.skipif(
        os.environ.get("MOORAGE_OPT_IN") != target, reason=f"run it with `make {target}`"
    )

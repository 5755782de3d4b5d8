"""A new user's first commands, on the last commit and with nothing fetched yet."""

import os
import subprocess

import pytest

from tests.e2e.commands import CHECKOUT
from tests.e2e.installing import install
from tests.e2e.tools.pages import blocks
from tests.opt_in import only_under

pytestmark = [
    only_under("test-fresh"),
    pytest.mark.timeout(900),
]
SUCCESS = "Every scene ended as it should."


def run(command, directory):
    from_our_make = {"ARGS": "", "MAKEFLAGS": ""}
    variables = os.environ | from_our_make | {"MOORAGE_CACHE_DIR": str(directory / "cache")}
    return subprocess.check_output(command, cwd=directory, env=variables, text=True)


def test_the_readmes_demo_in_a_fresh_clone(tmp_path):
    subprocess.run(["git", "clone", "--quiet", CHECKOUT, tmp_path], check=True)

    assert SUCCESS in run(["sh", "-ec", blocks("../README.md")[0].splitlines()[0]], tmp_path)


def test_the_demo_from_a_git_url(tmp_path):
    assert SUCCESS in run([install(f"git+{CHECKOUT.as_uri()}", tmp_path / "environment"), "demo"], tmp_path)

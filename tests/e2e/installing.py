"""Installs Moorage away from the checkout."""

import subprocess
import sys

from tests.e2e.commands import CHECKOUT


def uv(*arguments):
    # In the checkout, whose pyproject.toml tells uv to trust the system's certificates.
    subprocess.run([sys.executable, "-m", "uv", "--quiet", *arguments], cwd=CHECKOUT, check=True)


def built_wheel(directory):
    uv("build", "--wheel", "--out-dir", directory)
    (wheel,) = directory.glob("*.whl")
    return wheel


def install(source, environment):
    """The `moorage` command of a new environment that holds nothing but Moorage and what it asks for."""
    uv("venv", "--python", sys.executable, environment)
    uv("pip", "install", "--python", environment, "--constraints", "requirements.lock", source)
    return environment / "bin/moorage"

"""Names are users' text, so nothing that is printed may steer a terminal or forge a log entry."""

import subprocess
import sys

import pytest

from tests.e2e.commands import MOORAGE

NAME = "web\x1b[2J\x07\x9b\u202e"
SCRIPT = """
import logging, sys, structlog
from moorage.service.logs import configure_logging

configure_logging("test", "info", sys.argv[1])
log, name = structlog.get_logger(), sys.argv[2]
log.info("value", pod=name, pods=[name], cause=f"{name}\\nforged")
log.info(f"event {name}\\nforged")
logging.getLogger("library").warning("library %s\\nforged", name)
try:
    raise ValueError(f"{name}\\nforged")
except ValueError:
    log.exception("failed")
    logging.getLogger("library").exception("failed")
"""


@pytest.mark.parametrize(("log_format", "escaped"), [("console", r"web\x1b[2J"), ("json", r"web\u001b[2J")])
def test_logs_escape_control_characters(log_format, escaped):
    output = subprocess.run([sys.executable, "-c", SCRIPT, log_format, NAME], capture_output=True, check=True)
    lines = output.stderr.decode().removesuffix("\n").split("\n")

    assert all(line.isprintable() for line in lines)
    assert sum(not line.startswith(" ") for line in lines) == 5
    assert sum(line.count(escaped) for line in lines) == 7


def test_an_error_of_the_command_escapes_control_characters(tmp_path):
    (tmp_path / "empty.yaml").write_text("{apiVersion: v1, kind: List, items: []}")

    output = subprocess.run(
        [MOORAGE, "explain", NAME, f"--cluster={tmp_path}/empty.yaml"], capture_output=True
    )

    assert output.stderr.decode().endswith(
        "default/web\\x1b[2J\\x07\\x9b\\u202e. It may have been deleted.\n"
    )

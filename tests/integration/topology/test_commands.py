"""The flags of `moorage agent` and `moorage webhook`."""

import os
import subprocess

import pytest

from moorage_cli.commands.agent import parse_zone_types, split_values
from tests.e2e.commands import MOORAGE


def test_lists_are_split_as_in_go():
    assert split_values(["cpu,memory", 'example.com/gpu,"a,b"']) == [
        "cpu",
        "memory",
        "example.com/gpu",
        "a,b",
    ]
    assert split_values([""]) == []
    assert parse_zone_types(["a/gpu=GPU,a/nic=NIC", "b/gpu=GPU"]) == {
        "a/gpu": "GPU",
        "a/nic": "NIC",
        "b/gpu": "GPU",
    }


AGENT = ["agent", "--node-name=n"]
MISTAKES = {
    "no node": (["agent"], {}, "--node-name"),
    "impossible node": (["agent", "--node-name=a,b"], {}, "'a,b' cannot be the name of a node"),
    "boolean": ([*AGENT, "--enable-report-topology-policy=maybe"], {}, "'maybe' is neither true nor false"),
    "map, by its variable": (
        AGENT,
        {"MOORAGE_RESOURCE_NAME_TO_ZONE_TYPE_MAP": "a/gpu"},
        "'a/gpu' is not like",
    ),
    "interval": ([*AGENT, "--poll-interval=5"], {}, "--poll-interval: '5' is not a duration"),
    "token in the clear": ([*AGENT, "--kubelet-url=http://127.0.0.1:1"], {}, "does not begin with https://"),
    "no certificate": (
        ["webhook", "--tls-cert-file=absent", "--tls-key-file=absent"],
        {},
        "absent: No such file",
    ),
    "not PEM": (
        ["webhook", f"--tls-cert-file={__file__}", f"--tls-key-file={__file__}"],
        {},
        "not a PEM certificate",
    ),
}


@pytest.mark.parametrize(("arguments", "variables", "cause"), MISTAKES.values(), ids=MISTAKES.keys())
def test_mistake_is_one_line(tmp_path, arguments, variables, cause):
    environment = os.environ | variables | {"KUBECONFIG": str(tmp_path / "absent")}
    result = subprocess.run(
        [MOORAGE, *arguments], env=environment, cwd=tmp_path, capture_output=True, text=True, timeout=60
    )

    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert cause in result.stderr

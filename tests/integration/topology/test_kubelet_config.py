"""The topology policy, from the kubelet's files or its /configz."""

import ssl

import pytest
import trustme
from aiohttp import web
from aiohttp.test_utils import TestServer as Server

from moorage_agent.kubelet_config import read_config_files, read_kubelet_config, read_managers
from moorage_agent.messages import Holdings
from moorage_agent.settings import Configz, ReadingError
from tests.integration.topology.node import FIXTURES

HEADER = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", "None"),
        ("topologyManagerPolicy:", "None"),
        ("topologyManagerPolicy: none\ntopologyManagerScope: pod", "None"),
        ("topologyManagerPolicy: best-effort", "BestEffortContainerLevel"),
        ("topologyManagerPolicy: restricted\ntopologyManagerScope: pod", "RestrictedPodLevel"),
        ('topologyManagerPolicy: single-numa-node\ntopologyManagerScope: ""', "SingleNUMANodeContainerLevel"),
        ("topologyManagerPolicy: numeric", "None"),
        ("topologyManagerPolicy: restricted\ntopologyManagerScope: socket", "None"),
    ],
)
def test_policy_in_a_file(tmp_path, text, expected):
    (tmp_path / "config.yaml").write_text(HEADER + text)

    assert read_config_files([tmp_path / "config.yaml"]).topology_policy == expected


def test_without_state_files_a_starting_kubelet_is_not_taken_for_one_that_pins_nothing(tmp_path):
    (tmp_path / "config.yaml").write_text(HEADER + "cpuManagerPolicy: static")

    managers = read_managers([tmp_path], Holdings(), read_config_files([tmp_path / "config.yaml"]))

    assert managers == {"cpu": "static", "memory": "None"}


def test_drop_ins_override_in_order(tmp_path):
    (tmp_path / "config.json").write_text('{"kind": "KubeletConfiguration", "topologyManagerScope": "pod"}')
    (tmp_path / "d").mkdir()
    for name, policy in {"20.conf": "restricted", "10.conf": "best-effort", "30.bak": "none"}.items():
        (tmp_path / "d" / name).write_text(f"{HEADER}topologyManagerPolicy: {policy}")

    assert (
        read_config_files([tmp_path / "config.json", tmp_path / "d"]).topology_policy == "RestrictedPodLevel"
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, "config.yaml: No such file"),
        ("kind: Config", "no object of kind KubeletConfiguration"),
        (HEADER + "topologyManagerPolicy: [a]", "topologyManagerPolicy: Expected"),
        (HEADER + "a: b: c", "config.yaml:3:5"),
    ],
)
def test_unreadable_file_is_never_taken_for_no_policy(tmp_path, text, cause):
    if text:
        (tmp_path / "config.yaml").write_text(text)

    with pytest.raises(ReadingError, match=cause):
        read_config_files([tmp_path / "config.yaml"])


async def test_configz_needs_the_token_and_a_trusted_certificate(tmp_path):
    async def configz(request):
        if request.headers["Authorization"] != "Bearer right":
            raise web.HTTPForbidden(text="Forbidden (resource=nodes)")
        return web.Response(body=(FIXTURES / "configz.excerpt.json").read_bytes())

    app, context, authority = web.Application(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), trustme.CA()
    app.router.add_get("/configz", configz)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca")
    trustme.CA().cert_pem.write_to_path(tmp_path / "other-ca")
    for token in ("right", "wrong"):
        (tmp_path / token).write_text(f"{token}\n")
    server = Server(app, host="127.0.0.1")
    await server.start_server(ssl=context)

    async def policy(token, ca):
        source = Configz(f"https://127.0.0.1:{server.port}", tmp_path / token, ca and tmp_path / ca)
        return (await read_kubelet_config(source)).topology_policy

    try:
        assert await policy("right", "ca") == await policy("right", None) == "SingleNUMANodeContainerLevel"
        with pytest.raises(ReadingError, match="answered 403: Forbidden"):
            await policy("wrong", "ca")
        with pytest.raises(ReadingError, match="certificate is not trusted"):
            await policy("right", "other-ca")
        with pytest.raises(ReadingError, match="absent: No such file"):
            await policy("absent", "ca")
    finally:
        await server.close()


def test_policy_options_that_are_on_are_gathered_from_all_files(tmp_path):
    files = {
        "10.conf": 'cpuManagerPolicyOptions: {full-pcpus-only: "true", align-by-socket: "true"}',
        "20.conf": 'cpuManagerPolicyOptions: {align-by-socket: "false"}\n'
        'topologyManagerPolicyOptions: {prefer-closest-numa-nodes: "True", max-allowable-numa-nodes: "16"}',
    }
    for name, text in files.items():
        (tmp_path / name).write_text(HEADER + text)

    assert read_config_files([tmp_path]).policy_options == ["full-pcpus-only", "prefer-closest-numa-nodes"]

"""A kubeconfig makes Moorage the same user to a real API server as it makes kubectl."""

import asyncio
import json
import os
import pty
import re
import subprocess
import sys
from pathlib import Path

import pytest
import trustme

from moorage.errors import UserError
from moorage.kube import exec_plugin
from moorage.kube.api import Api, ApiError
from moorage.kube.connect import find_kubeconfig, open_clients
from moorage_cli.binaries import find_program
from moorage_cli.waiting import wait_until
from tests.e2e.commands import MOORAGE

VERSION = "client.authentication.k8s.io/v1"
PLUGIN = """
import json, os, sys
request = json.loads(os.environ["KUBERNETES_EXEC_INFO"])
{}
print(json.dumps(request | {{"status": {{"token": token}}}}))
"""


def plugin(code, **settings):
    """`code` sets `token`."""
    arguments = ["-c", PLUGIN.format(code)]
    return {
        "apiVersion": VERSION,
        "command": sys.executable,
        "args": arguments,
        "interactiveMode": "Never",
    } | settings


@pytest.fixture
def kubeconfig(api_server, tmp_path):
    """Write one with this user. `$TOKEN` stands for the administrator's."""

    def write(user, **cluster):
        config = json.loads(api_server.kubeconfig.read_text())
        config["users"][0]["user"] = user
        config["clusters"][0]["cluster"] |= cluster
        (tmp_path / "kubeconfig").write_text(json.dumps(config).replace("$TOKEN", api_server.token))
        return tmp_path / "kubeconfig"

    (tmp_path / "token").write_text(f"{api_server.token}\n")
    (tmp_path / "token-crlf").write_bytes(f" {api_server.token}\r\n\r\n".encode())
    (tmp_path / "two-lines").write_text(f"{api_server.token}\nmore\n")
    (tmp_path / "empty").write_text("\n")
    return write


async def who_am_i(path):
    async with Api(find_kubeconfig(path)) as api:
        review = await api.post("/apis/authentication.k8s.io/v1/selfsubjectreviews", {"metadata": {}})
    return json.loads(review)["status"]["userInfo"]


async def kubectl_whoami(path):
    command = [await find_program("kubectl"), f"--kubeconfig={path}", "auth", "whoami", "-o", "json"]
    printed = await asyncio.to_thread(subprocess.check_output, command, env={"HOME": path.parent})
    return json.loads(printed)["status"]["userInfo"]


IMPERSONATION = {
    "as": "zoë",
    "as-uid": "7",
    "as-groups": ["readers", "a, b"],
    "as-user-extra": {"example.com/team": ["x", "y"], "100%": ["z"]},
}
USERS = {
    "impersonation": {"token": "$TOKEN", **IMPERSONATION},
    "impersonation with a plugin": {"exec": plugin("token = '$TOKEN'"), "as": "reader"},
    "a token file that ends in a newline": {"tokenFile": "token"},
    "a token file from Windows": {"tokenFile": "token-crlf"},
    "a token file beats a token": {"tokenFile": "token", "token": "stale"},
    "a token beats a missing file": {"tokenFile": "absent", "token": "$TOKEN"},
    "a token beats a plugin": {"token": "$TOKEN", "exec": plugin("token = 'wrong'")},
    "empty keys": {
        "token": "",
        "as": "",
        "as-user-extra": None,
        "exec": plugin("token = '$TOKEN'", env=None),
    },
    "a plugin's variables": {
        "exec": plugin("token = os.environ['T']", env=[{"name": "T", "value": "$TOKEN"}])
    },
    "a plugin that says much": {"exec": plugin("sys.stderr.write('.' * 300_000); token = '$TOKEN'")},
}


@pytest.mark.parametrize("user", USERS.values(), ids=USERS.keys())
async def test_the_user_is_the_same_as_for_kubectl(kubeconfig, user):
    path = kubeconfig(user)
    ours = await who_am_i(path)

    assert ours == await kubectl_whoami(path)
    assert ours["username"] == (user.get("as") or "admin")


async def test_an_impersonated_user_has_only_its_own_rights(kubeconfig):
    async with Api(str(kubeconfig({"token": "$TOKEN", "as": "nobody"}))) as api:
        with pytest.raises(ApiError, match='User "nobody" cannot watch'):
            await anext(api.lines("/api/v1/pods", {"watch": "true"}, 5))


async def test_a_plugin_gets_the_request_that_kubectl_gives_it(kubeconfig, tmp_path):
    seen = tmp_path / "seen"
    code = f"print(json.dumps(request), file=open({str(seen)!r}, 'a')); token = '$TOKEN'"
    extensions = [{"name": "client.authentication.k8s.io/exec", "extension": {"audience": "a"}}]
    path = kubeconfig({"exec": plugin(code, provideClusterInfo=True)}, extensions=extensions)

    await who_am_i(path)
    await kubectl_whoami(path)

    ours, theirs = map(json.loads, seen.read_text().splitlines())
    assert ours == theirs


async def test_a_plugin_may_give_a_certificate(kubeconfig):
    pair = trustme.CA().issue_cert("user")
    certificate = pair.cert_chain_pems[0].bytes().decode()
    status = {"clientCertificateData": certificate, "clientKeyData": pair.private_key_pem.bytes().decode()}
    path = kubeconfig({"exec": plugin(f"print(json.dumps(request | {{'status': {status!r}}})); sys.exit()")})

    async with (await open_clients(str(path))).get() as client:
        assert await asyncio.to_thread(Path(client.configuration.cert_file).read_text) == certificate


async def test_a_plugin_prompts_on_the_terminal(api_server, kubeconfig):
    code = "assert request['spec']['interactive']; print('Token?', file=sys.stderr); token = input()"
    path = kubeconfig({"exec": plugin(code, interactiveMode="Always")})
    keyboard, terminal = pty.openpty()
    command = await asyncio.create_subprocess_exec(
        MOORAGE, "uninstall", "check", f"--kubeconfig={path}", stdin=terminal, stdout=-1, stderr=-1
    )

    assert await command.stderr.readline() == b"Token?\n"
    os.write(keyboard, f"{api_server.token}\n".encode())

    assert await command.communicate() == (b"No node is overcommitted.\n", b"")
    os.close(keyboard)
    os.close(terminal)


async def test_a_caller_that_gives_up_does_not_end_the_login(kubeconfig, tmp_path):
    runs, answer = tmp_path / "runs", tmp_path / "answer"
    os.mkfifo(answer)
    code = f"open({str(runs)!r}, 'a').write('.'); open({str(answer)!r}).read(); token = '$TOKEN'"

    async def has_started():
        return runs.exists()

    async with Api(str(kubeconfig({"exec": plugin(code)}))) as api:
        impatient = asyncio.create_task(api.get("/api"))
        await wait_until(has_started, "the plugin to start")
        impatient.cancel()
        await asyncio.gather(api.get("/api"), api.get("/apis"), asyncio.to_thread(answer.write_text, "yes"))

    assert runs.read_text() == "."


NO_CREDENTIALS = {
    "absent: No such file": {"tokenFile": "absent"},
    "empty is empty": {"tokenFile": "empty"},
    "two-lines must be one line of ASCII text": {"tokenFile": "two-lines"},
    "exited with code 3": {"exec": plugin("sys.exit(3)")},
    "printed no ExecCredential: status: expected a token": {"exec": plugin("token = ''")},
    "printed no ExecCredential: JSON is malformed": {"exec": plugin("print('token: $TOKEN'); token = 'a'")},
    "answered in v2, not in": {"exec": plugin("request['apiVersion'] = 'v2'; token = 'a'")},
    "cannot be run: No such file or directory. Install it": {
        "exec": plugin("", command="./absent", installHint="Install it")
    },
    "standard input is not a terminal": {"exec": plugin("", interactiveMode="Always")},
}


@pytest.mark.parametrize(("cause", "user"), NO_CREDENTIALS.items(), ids=NO_CREDENTIALS.keys())
async def test_credentials_that_cannot_be_loaded_name_the_cause(api_server, kubeconfig, cause, user):
    with pytest.raises(ApiError, match=re.escape(cause)) as failure:
        await who_am_i(kubeconfig(user))
    assert api_server.token not in str(failure.value)


async def test_an_unattended_plugin_that_hangs_is_ended(kubeconfig, monkeypatch):
    monkeypatch.setattr(exec_plugin, "UNATTENDED_SECONDS", 0.1)
    with pytest.raises(ApiError, match="gave no answer"):
        await who_am_i(kubeconfig({"exec": plugin("import signal; signal.pause()")}))


REFUSED = {
    "as-groups and as-user-extra need `as`": ({"as-groups": ["a"]}, {}),
    "as-groups: Expected `array`": ({"as": "a", "as-groups": "a"}, {}),
    "holds a line break": ({"as": "a\n"}, {}),
    "auth-provider: 'azure' is not supported": ({"auth-provider": {"name": "azure"}}, {}),
    "client-certificate needs client-key": ({"client-certificate": "a"}, {}),
    "exec.apiVersion: Invalid enum value": ({"exec": plugin("", apiVersion=f"{VERSION}alpha1")}, {}),
    "proxy-url: SOCKS is not supported": ({}, {"proxy-url": "socks5://127.0.0.1:1080"}),
    "server must be a URL": ({}, {"server": "127.0.0.1:6443"}),
}


@pytest.mark.parametrize(("cause", "entries"), REFUSED.items(), ids=REFUSED.keys())
def test_what_cannot_be_honoured_is_refused_by_name(kubeconfig, cause, entries):
    with pytest.raises(UserError, match=re.escape(cause)):
        find_kubeconfig(kubeconfig(entries[0], **entries[1]))


async def test_a_first_watch_needs_no_file_that_was_read_at_login(api_server, kubeconfig, tmp_path):
    (authority := tmp_path / "ca.crt").write_bytes(api_server.certificate.read_bytes())
    cluster = {"certificate-authority": str(authority), "certificate-authority-data": None}

    async with Api(str(kubeconfig({"token": "$TOKEN", "as": "nobody"}, **cluster))) as api:
        await api.log_in()
        authority.unlink()

        with pytest.raises(ApiError, match=r'answered 403: .*User "nobody" cannot watch'):
            await anext(api.lines("/api/v1/nodes", {"watch": "true"}, 10))

import json
import re

import pytest

from moorage.cluster.kinds import NODES
from moorage.errors import UserError
from moorage.features.registry import BuiltInConfig as Config
from moorage.features.registry import load_config, read_records
from moorage.kube.connect import find_kubeconfig, open_clients
from moorage.kube.kubeconfig import read_kubeconfig
from tests.e2e.builders import group, spread_policy

CLEAN = "apiVersion: v1\nkind: Node\nmetadata:\n  name: n1\n  labels: {zone: a}\n"
NODE = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "n1", "labels": {"zone": "a"}}}


@pytest.fixture
def write(tmp_path):
    def write(content):
        path = tmp_path / "file.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


SAME = {
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "a byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16 from PowerShell": CLEAN.encode("utf-16"),
    **{
        f"{encoding} with a byte-order mark": f"\ufeff{CLEAN}".encode(encoding)
        for encoding in ("utf-16-be", "utf-32-le", "utf-32-be")
    },
    "UTF-16 without one": CLEAN.encode("utf-16-le"),
    "files with byte-order marks, joined": f"\ufeff{CLEAN}\ufeff---\n\ufeff{CLEAN}",
    "comments and empty documents": f"# nodes\n---\n---\n{CLEAN}---\n",
    "nulls and a bare timestamp": CLEAN
    + "  annotations:\n  creationTimestamp: 2026-01-02T03:04:05Z\nspec:\n",
    "anchors": CLEAN.replace("labels: {zone: a}", "x: &z {zone: a}\n  labels: {<<: *z}"),
    "kinds that Moorage does not read": CLEAN + "---\napiVersion: v1\nkind: Service\n",
    "nor those with a name like ours": CLEAN + "---\napiVersion: batch.volcano.sh/v1alpha1\nkind: Job\n",
    "JSON": json.dumps(NODE),
    "JSON objects one after another": json.dumps(NODE, indent=2) + "\n" + json.dumps(NODE, indent=2),
    "JSON with an escaped emoji": json.dumps(NODE | {"note": "\U0001f600"}),
    "YAML in flow style": "{apiVersion: v1, kind: Node, metadata: {name: n1, labels: {zone: a}}}",
    "a name beside generateName": CLEAN + "  generateName: other-\n",
    "a List": json.dumps({"apiVersion": "v1", "kind": "List", "items": [NODE]}),
    "a NodeList": json.dumps(
        {"apiVersion": "v1", "kind": "NodeList", "items": [{"metadata": NODE["metadata"]}]}
    ),
}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME.keys())
def test_files_that_mean_the_same(write, content):
    expected = read_records([write(CLEAN)])
    assert expected[NODES]["n1"].labels == {"zone": "a"}
    assert read_records([write(content)]) == expected


BOMB = "a: &a [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"{new}: &{new} [{', '.join([f'*{old}'] * 9)}]\n" for old, new in zip("abcdefgh", "bcdefghi", strict=True)
)


def repeating(value, alias="*a"):
    return f"a: &a {value}\nb: [{', '.join([alias] * 1000)}]\n"


BAD_CLUSTERS = {
    "file.yaml:2:1: found a tab": "a:\n\tb: 1\n",
    'file.yaml:6:3: found duplicate key "name"': CLEAN + "  name: n2\n",
    "file.yaml: document 2: kind is missing": CLEAN + "---\napiVersion: v1\n",
    "file.yaml: document 1: expected a Kubernetes object, found str": "hello",
    "file.yaml: object 1, a Node: metadata.name is missing": "apiVersion: v1\nkind: Node\n",
    "file.yaml: Node n1: metadata.labels.ssd: must be text, but reads as true; put it in": CLEAN.replace(
        "zone: a", "zone: a, ssd: yes"
    ),
    'file.yaml:6:1: found duplicate key "apiVersion"; put --- between objects': CLEAN + CLEAN,
    "file.yaml: node n1: write kind: Node and apiVersion: v1": CLEAN.replace("Node", "node"),
    "file.yaml: Spread n1: there is no such kind in moorage.dev/v1": CLEAN.replace(
        "v1\nkind: Node", "moorage.dev/v1\nkind: Spread"
    ),
    "file.yaml: document 1: matchLabels.app has no value": CLEAN + "spec: {matchLabels: {app: }}",
    "file.yaml:5:1: indented with U+00A0": CLEAN.replace("  labels", "\xa0\xa0labels"),
    'file.yaml:6:11: << also sets "a"': CLEAN + "x: {a: 1, <<: {a: 2}}",
    "file.yaml:6:5: a key must be text; is this a template": CLEAN + "x: {{ .Values.x }}",
    "file.yaml:1:12: found U+00A0": CLEAN.replace(": v1", ":\xa0v1"),
    "file.yaml:1:1: found Markdown's ```": f"```yaml\n{CLEAN}```",
    "file.yaml: Nodes n1: write kind: Node": CLEAN.replace("Node", "Nodes"),
    "file.yaml:1:8: the file ends too soon": "kind: [",
    "Node  n1: there is no such kind in v1": CLEAN.replace("Node", '" Node "'),
    "file.yaml:6:4: unknown tag !Ref": CLEAN + "x: !Ref y",
    "file.yaml:6:5: found the character U+001B": CLEAN + "é: a\x1b[0m",
    "file.yaml:2:1: JSON has no comments": '{"kind": "Node",\n// a node\n"apiVersion": "v1"}',
    "file.yaml: Node n1: '8 cores' is not a quantity": CLEAN + "status: {allocatable: {cpu: 8 cores}}\n",
    "file.yaml: SpreadPolicy web: unknown key spec.groups[0].wieght": json.dumps(
        spread_policy(group("a", wieght=3))
    ),
    "file.yaml:1: not valid text": b"caf\xe9",
    "file.yaml: nested too deeply": "[" * 5000,
    "file.yaml:1:203: nested too deeply": "a: " + "[" * 500,
    "aliases repeat more than 2000000 values": CLEAN + BOMB,
    "file.yaml:7:1345: aliases repeat more than 32 MiB": CLEAN + repeating("x" * 100_000),
    "file.yaml:7:337: aliases repeat more than 32 MiB": CLEAN + repeating("\U0001f600" * 100_000),
    "file.yaml:7:225: aliases repeat more than 32 MiB": CLEAN + repeating('"%s"' % ("\\0" * 100_000)),
    "aliases repeat more than 32 MiB": CLEAN + BOMB.replace("x", "x" * 10_000),
    "more than 32 MiB": CLEAN + repeating(f"{{? {'k' * 100_000} : 1}}", "{<<: *a}"),
    "than 32 MiB": CLEAN + repeating("k" * 100_000, "{*a : 1}"),
    "32 MiB": f"{CLEAN}{repeating('x' * 10_000)}---\n" * 4,
}


@pytest.mark.parametrize(("message", "content"), BAD_CLUSTERS.items(), ids=BAD_CLUSTERS.keys())
def test_a_bad_cluster_file_names_the_place(write, message, content):
    with pytest.raises(UserError, match=re.escape(message)):
        read_records([write(content)])


def test_each_object_with_generate_name_gets_a_name_that_it_keeps(write, tmp_path):
    unnamed = CLEAN.replace("name: n1", "generateName: worker-") + "---\n"
    other = tmp_path / "other.yaml"
    other.write_text(unnamed)

    names = set(read_records([write(unnamed * 1000), other])[NODES])

    assert len(names) == 1001
    assert all(re.fullmatch("worker-[a-z0-9]{5}", name) for name in names)
    assert set(read_records([write(f"{CLEAN}---\n{unnamed * 1000}"), other])[NODES]) == names | {"n1"}


def test_a_long_generate_name_is_cut_to_fit_a_label(write):
    (name,) = read_records([write(CLEAN.replace("name: n1", f"generateName: {'a' * 100}"))])[NODES]
    assert len(name) == 63


def test_a_label_with_nothing_after_its_colon_is_empty(write):
    assert read_records([write(CLEAN.replace("zone: a", "worker: "))])[NODES]["n1"].labels == {"worker": ""}


def test_off_needs_no_quotes(write):
    config = load_config(write("numa:\n  mode: Off\n  requireReportOn:\nplugins: {a: {mode: Off}, b: }"))
    assert (config.numa.mode, config.plugins["a"].mode, config.plugins["b"].mode) == ("Off", "Off", "Enforce")


def test_settings(write):
    config = load_config(write("onFailure: allow\nholds: {ttl: 1m}\nspread:\n"))
    assert (config.on_failure, config.holds.ttl, config.holds.shortlist) == ("allow", 60, 16)
    assert load_config(write("# nothing\n")) == Config()


BAD_SETTINGS = {
    "file.yaml: unknown key `hold`": "hold: {}",
    "file.yaml: holds: unknown key `timeout`": "holds: {timeout: 1s}",
    "file.yaml: holds.ttl: 30 is not a duration": "holds: {ttl: 30}",
    "file.yaml: holds: ttl must be above zero": "holds: {ttl: 0s}",
    "file.yaml: onFailure: Invalid enum value 'maybe'": "onFailure: maybe",
    "file.yaml: expected one document, found 2": "holds: {}\n---\nspread: {}",
}


@pytest.mark.parametrize(("message", "content"), BAD_SETTINGS.items(), ids=BAD_SETTINGS.keys())
def test_a_bad_setting_names_the_key(write, message, content):
    with pytest.raises(UserError, match=re.escape(message)):
        load_config(write(content))


def test_a_kubeconfig_that_leads_nowhere(write):
    with pytest.raises(UserError, match="current-context 'prod' is not among the contexts"):
        read_kubeconfig([write("current-context: prod\ncontexts: []\nclusters: []")])


def kubeconfig(name):
    return f"""
current-context: {name}
contexts: [{{name: {name}, context: {{cluster: {name}, user: {name}}}}}]
clusters: [{{name: {name}, cluster: {{server: "https://{name}.invalid"}}}}]
users: [{{name: {name}, user: {{tokenFile: token}}}}]
---
"""


async def test_the_client_takes_the_first_kubeconfig_however_it_was_saved(tmp_path, monkeypatch):
    (tmp_path / "token").write_text("beside-the-file")
    (tmp_path / "test").write_text(kubeconfig("test"), "utf-16", newline="\r\n")
    (tmp_path / "prod").write_text(kubeconfig("prod"))
    monkeypatch.setenv("KUBECONFIG", ":".join(str(tmp_path / name) for name in ("absent", "test", "prod")))

    async with (await open_clients(find_kubeconfig(None))).get() as client:
        assert client.configuration.host == "https://test.invalid"
        assert client.configuration.api_key["BearerToken"] == "Bearer beside-the-file"

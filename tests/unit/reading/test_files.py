import json
import re

import pytest

from moorage.config import Config, load_config
from moorage.errors import UserError
from moorage.kube.connect import check_kubeconfig
from moorage.kube.manifests import read_records
from moorage.model.kinds import NODES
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
    "comments and empty documents": f"# nodes\n---\n---\n{CLEAN}---\n",
    "nulls and a bare timestamp": CLEAN
    + "  annotations:\n  creationTimestamp: 2026-01-02T03:04:05Z\nspec:\n",
    "anchors": CLEAN.replace("labels: {zone: a}", "x: &z {zone: a}\n  labels: {<<: *z}"),
    "kinds that Moorage does not read": CLEAN + "---\napiVersion: v1\nkind: Service\n",
    "JSON": json.dumps(NODE),
    "JSON objects one after another": json.dumps(NODE, indent=2) + "\n" + json.dumps(NODE, indent=2),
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
BAD_CLUSTERS = {
    "file.yaml:2:1: found character '\\t'": "a:\n\tb: 1\n",
    'file.yaml:6:3: found duplicate key "name"': CLEAN + "  name: n2\n",
    "file.yaml: document 2: kind is missing": CLEAN + "---\napiVersion: v1\n",
    "file.yaml: document 1: expected a Kubernetes object, found str": "hello",
    "file.yaml: object 1, a Node: metadata.name is missing": "apiVersion: v1\nkind: Node\n",
    "file.yaml: Node n1: metadata.labels[...]: Expected `str`, got `int`": CLEAN.replace(
        "zone: a", "zone: 1"
    ),
    "file.yaml: Node n1: '8 cores' is not a quantity": CLEAN + "status: {allocatable: {cpu: 8 cores}}\n",
    "file.yaml: SpreadPolicy web: unknown key spec.groups[0].wieght": json.dumps(
        spread_policy(group("a", wieght=3))
    ),
    "file.yaml:1: not valid text": b"caf\xe9",
    "file.yaml: nested too deeply": "[" * 5000,
    "file.yaml: document 1: the object has more than": CLEAN + BOMB,
}


@pytest.mark.parametrize(("message", "content"), BAD_CLUSTERS.items(), ids=BAD_CLUSTERS.keys())
def test_a_bad_cluster_file_names_the_place(write, message, content):
    with pytest.raises(UserError, match=re.escape(message)):
        read_records([write(content)])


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
        check_kubeconfig(write("current-context: prod\ncontexts: []\nclusters: []"))

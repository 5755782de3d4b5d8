"""What the services and the chart take from the features' declarations."""

import subprocess
import sys
from pathlib import Path

import pytest

from moorage import features
from moorage.documents import read_documents
from moorage.features.registry import FEATURES, BuiltInConfig, crd_files
from tests.generate import CHART, generated


@pytest.mark.parametrize("path", generated(), ids=lambda path: path.name)
def test_a_generated_file_is_current(path):
    assert path.read_text() == generated()[path], "run `make generate`"


def test_the_chart_has_no_crd_that_no_feature_has():
    assert set(CHART.glob("*crds/*")) <= generated().keys()


def test_every_folder_with_a_declaration_is_listed():
    declared = Path(features.__file__).parent.glob("*/feature.py")
    assert sorted(each.parent.name for each in declared) == sorted(features.NAMES)


def test_every_crd_is_watched_with_its_scope():
    watched = {(each.group, each.kind): each for each in FEATURES.resources}
    for file in crd_files(upstream=True):
        spec = read_documents(file)[0]["spec"]
        resource = watched[spec["group"], spec["names"]["kind"]]
        assert (resource.records.name, resource.optional) == (spec["names"]["plural"], True)
        assert resource.namespaced == (spec["scope"] == "Namespaced")


def test_every_feature_is_a_package_that_the_import_rules_can_see():
    assert all((Path(features.__file__).parent / name / "__init__.py").exists() for name in features.NAMES)


def test_policies_have_names_of_their_own_and_filter_in_the_order_of_the_list():
    policies = BuiltInConfig().policies()
    assert len({each.name for each in policies}) == len(policies)
    folders = [type(each).__module__.split(".")[2] for each in policies]
    assert folders == sorted(folders, key=features.NAMES.index)


def test_the_gateway_loads_no_feature_and_no_framework():
    code = "import sys, moorage_cli.main, moorage_gateway.service; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "moorage_gateway.service" in loaded
    assert [name for name in loaded if name.startswith(("moorage.features", "moorage.framework"))] == []

"""Loads the built-in features. The gateway, the agent and the webhook do without."""

from functools import partial
from importlib import import_module
from pathlib import Path
from typing import cast

import msgspec

from moorage.cluster.grant import Grant
from moorage.features import NAMES
from moorage.framework.config import Config
from moorage.framework.feature import FeatureSet
from moorage.kube.records import record_of, records_of
from moorage.kube.resources import METRICS_RESOURCES
from moorage.service.settings import read_settings

FEATURES = FeatureSet([import_module(f"{__package__}.{name}.feature").FEATURE for name in NAMES])
KINDS = FEATURES.kinds
GRANT_KINDS = [kind for kind in KINDS.values() if issubclass(kind.type, Grant)]
RESOURCES = {each.records: each for each in FEATURES.resources}

_SECTIONS = [(key, shape, shape()) for feature in FEATURES.all for key, shape in feature.settings.items()]
BuiltInConfig = cast(type[Config], msgspec.defstruct("Config", _SECTIONS, bases=(Config,), frozen=True))

read_records = partial(records_of, (*FEATURES.resources, *METRICS_RESOURCES))
reduce_manifest = partial(record_of, (*FEATURES.resources, *METRICS_RESOURCES))


def load_config(path: Path | None) -> Config:
    """Read the settings file. Raises UserError, naming the file and the key."""
    return read_settings(path, BuiltInConfig)


def crd_files(*, upstream: bool) -> list[Path]:
    """Moorage's own CRDs, followed by other projects' if `upstream` is set."""
    folders = ["crds", "upstream-crds"] if upstream else ["crds"]
    found = (Path(__file__).parent.glob(f"*/{folder}/*.yaml") for folder in folders)
    return [file for files in found for file in sorted(files, key=lambda file: file.name)]

"""Writes the chart's files that come from the features: `make generate`."""

import json
from pathlib import Path

from moorage.documents import read_documents
from moorage.features.registry import FEATURES, BuiltInConfig, crd_files
from tests.generate.settings import DURATION, bounds_of, schema_of

CHART = Path(__file__).parents[2] / "k8s"
NOTICE = "# Written by `make generate` from {}. Do not edit.\n"


def generated():
    """Each file's text, by path."""
    own_crds = (read_documents(each)[0] for each in crd_files(upstream=False))
    files = {
        CHART / "roles.yaml": NOTICE.format("the features' declarations") + _roles(),
        CHART / "crds.yaml": NOTICE.format("the features' CRDs") + _list(own_crds),
        CHART / "bounds.yaml": NOTICE.format("the settings' types") + _list(bounds_of(BuiltInConfig)),
        CHART / "values.schema.json": _values_schema(),
    }
    for source in crd_files(upstream=True):
        # Of other projects' CRDs, the chart installs only those that the agent and the webhook need.
        if source.parent.name == "crds" or source.name.endswith(".katalyst.kubewharf.io.yaml"):
            notice = NOTICE.format(f"the feature {source.parents[1].name}")
            files[CHART / source.parent.name / source.name] = notice + source.read_text()
    return files


def _roles():
    lines = []
    for service, permissions in FEATURES.permissions.items():
        verbs, rules = {}, {}
        for each in permissions:
            verbs.setdefault((each.group, each.resource), set()).add(each.verb)
        for (group, resource), allowed in sorted(verbs.items()):
            rules.setdefault((group, *sorted(allowed)), []).append(resource)
        lines.append(f"{service}:")
        for (group, *allowed), resources in rules.items():
            lines += [f"  - apiGroups: {json.dumps([group])}", f"    resources: [{', '.join(resources)}]"]
            lines.append(f"    verbs: [{', '.join(allowed)}]")
    return "\n".join(lines) + "\n"


def _list(items):
    return "".join(f"- {json.dumps(each)}\n" for each in items)


def _values_schema():
    """The file as it is, up to its last two definitions."""
    by_hand = (CHART / "values.schema.json").read_text().partition('    "goDuration":')[0]
    settings = {"$comment": NOTICE.format("the settings' types")[2:-1]} | schema_of(BuiltInConfig)
    keys = ",\n".join(
        f"      {json.dumps(key)}: {json.dumps(each)}" for key, each in settings.pop("properties").items()
    )
    duration = f'    "goDuration": {json.dumps(DURATION)},\n'
    opened = f'    "settings": {json.dumps(settings)[:-1]}, "properties": {{\n'
    return by_hand + duration + opened + keys + "\n    }}\n  }\n}\n"

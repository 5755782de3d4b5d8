"""Writes the chart's files that come from the features: `make generate`."""

import json
from pathlib import Path

from moorage.features.registry import FEATURES, crd_files

CHART = Path(__file__).parents[1] / "k8s"
NOTICE = "# Written by `make generate` from {}. Do not edit.\n"


def generated():
    """Each file's text, by path."""
    files = {CHART / "roles.yaml": NOTICE.format("the features' declarations") + _roles()}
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


if __name__ == "__main__":
    for path, text in generated().items():
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)

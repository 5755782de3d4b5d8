"""What the installer's two static pods, the relay and the watchdog, have in common."""

import io
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from ruamel.yaml import YAML

from moorage.errors import UserError
from moorage.service.settings import own_namespace


class HostMount(NamedTuple):
    on_host: PurePosixPath
    inside: PurePosixPath
    read_only: bool = False


def check_image(image: str) -> None:
    if not image.isprintable() or image.split() != [image]:
        raise UserError(f"--image: {image!r} is not an image such as example.com/moorage:1.0")


def own_pod(
    component: str,
    image: str,
    fields: Mapping[str, Any],
    mounts: Sequence[HostMount],
    annotations: Mapping[str, str],
) -> bytes:
    """A manifest. `fields` are those of its one container."""
    volumes = {f"host-{number}": each for number, each in enumerate(mounts)}
    container = {
        "name": component,
        "image": image,
        # A static pod has no pull Secrets, and must start while the registry is unreachable.
        "imagePullPolicy": "IfNotPresent",
        **fields,
        "env": [{"name": "MOORAGE_NAMESPACE", "value": own_namespace()}],
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        },
        "volumeMounts": [
            *(
                {"name": name, "mountPath": str(each.inside), "readOnly": each.read_only}
                for name, each in volumes.items()
            ),
            {"name": "tmp", "mountPath": "/tmp"},
        ],
    }
    metadata = {
        "name": f"moorage-{component}",
        "namespace": "kube-system",
        "labels": {"app.kubernetes.io/name": "moorage", "app.kubernetes.io/component": component},
        "annotations": dict(annotations),
    }
    # The node's keys are for root alone. SELinux would keep an ordinary container from writing its files.
    security: dict[str, Any] = {"runAsUser": 0, "seccompProfile": {"type": "RuntimeDefault"}}
    if not all(each.read_only for each in mounts):
        security["seLinuxOptions"] = {"type": "spc_t"}
    spec = {
        "hostNetwork": True,
        "enableServiceLinks": False,
        "priority": 2_000_001_000,  # The kubelet does not look a static pod's class up.
        "priorityClassName": "system-node-critical",
        "securityContext": security,
        "containers": [container],
        "volumes": [
            *(
                {"name": name, "hostPath": {"path": str(each.on_host), "type": "Directory"}}
                for name, each in volumes.items()
            ),
            {"name": "tmp", "emptyDir": {"sizeLimit": "16Mi"}},
        ],
    }
    return as_yaml({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})


def as_yaml(document: dict[str, Any]) -> bytes:
    stream, yaml = io.BytesIO(), YAML()
    yaml.version = (1, 1)  # As Kubernetes reads it, so that a namespace called `no` is quoted.
    yaml.width = 2**20
    yaml.dump(document, stream)
    return stream.getvalue().removeprefix(b"%YAML 1.1\n---\n")

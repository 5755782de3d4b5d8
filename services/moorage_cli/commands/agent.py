"""`moorage agent`. Its first five flags have the names and the value syntax of Katalyst's reporter."""

import csv
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

from moorage.errors import UserError
from moorage_cli.commands.options import (
    Kubeconfig,
    seconds,
)
from moorage_cli.commands.running import Serve, add_service

if TYPE_CHECKING:
    from moorage_agent.settings import Configz

PORT = 8726
KUBELET_ROOT = "/var/lib/kubelet"
SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")

_REPORT_POLICY = "--enable-report-topology-policy"
_BOOLEANS = dict.fromkeys(("1", "t", "true"), True) | dict.fromkeys(("0", "f", "false"), False)


class GoStyleCommand(TyperCommand):
    """A Go program takes a boolean both bare and as `--flag=false`, and typer only one or the other."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        return super().parse_args(ctx, [f"{each}=true" if each == _REPORT_POLICY else each for each in args])


def _option(name: str, help_text: str, **more: Any) -> Any:
    return typer.Option(
        f"--{name}", envvar=f"MOORAGE_{name.upper().replace('-', '_')}", help=help_text, **more
    )


def register(app: typer.Typer) -> None:
    add_service(app, "agent", PORT, agent, cls=GoStyleCommand)


def agent(
    node_name: Annotated[str, _option("node-name", "This node, as Kubernetes names it.")],
    endpoints: Annotated[
        list[str] | None,
        _option(
            "pod-resources-server-endpoint",
            "The kubelet's socket. Of a list, the first that exists.",
            metavar="PATH,...",
            show_default=f"{KUBELET_ROOT}/pod-resources/kubelet.sock",
        ),
    ] = None,
    directories: Annotated[
        list[str] | None,
        _option(
            "kubelet-resource-plugin-path",
            "Directories in which a new checkpoint triggers a report.",
            metavar="PATH,...",
            show_default=f"{KUBELET_ROOT}, and device-plugins in it",
        ),
    ] = None,
    report_policy: Annotated[
        str,
        _option(
            _REPORT_POLICY[2:],
            "Report the topology policy, without which no pod is filtered by NUMA zone.",
            metavar="[=BOOL]",
        ),
    ] = "false",
    zone_types: Annotated[
        list[str] | None,
        _option(
            "resource-name-to-zone-type-map",
            "Give each device a zone of its own, as in nvidia.com/gpu=GPU.",
            metavar="NAME=TYPE,...",
        ),
    ] = None,
    required: Annotated[
        list[str] | None,
        _option(
            "need-validation-resources",
            "Report only while the kubelet offers these. Empty turns the check off.",
            metavar="NAME,...",
            show_default="cpu,memory",
        ),
    ] = None,
    kubelet_config: Annotated[
        list[str] | None,
        _option(
            "kubelet-config",
            "The kubelet's config file, then any directory of drop-ins.",
            metavar="PATH,...",
            show_default=f"{KUBELET_ROOT}/config.yaml",
        ),
    ] = None,
    kubelet_url: Annotated[
        str | None, _option("kubelet-url", "Ask the kubelet's /configz instead, as in https://NODE_IP:10250.")
    ] = None,
    token_file: Annotated[Path, _option("kubelet-token-file", "For --kubelet-url.")] = SERVICE_ACCOUNT
    / "token",
    ca_file: Annotated[Path, _option("kubelet-ca-file", "For --kubelet-url.")] = SERVICE_ACCOUNT / "ca.crt",
    insecure: Annotated[
        bool, _option("kubelet-insecure-tls", "Accept a kubelet's self-signed certificate.")
    ] = False,
    sysfs: Annotated[Path, _option("sysfs", "Where sysfs is mounted.")] = Path("/sys"),
    poll_interval: Annotated[
        str, _option("poll-interval", "How often to read without a new checkpoint.")
    ] = "5s",
    heartbeat_interval: Annotated[
        str, _option("heartbeat-interval", "How often to write without a change.")
    ] = "1m",
    kubeconfig: Kubeconfig = None,
) -> Serve:
    """Report this node's NUMA zones and pinned resources, from the kubelet and sysfs."""
    from moorage.kube.names import is_node_name
    from moorage_agent.service import serve
    from moorage_agent.settings import AgentSettings

    if not node_name.strip():
        raise UserError("--node-name is empty")
    if not is_node_name(node_name):
        raise UserError(
            f"--node-name: {node_name!r} cannot be the name of a node, which is a DNS name in lower case"
        )
    if report_policy.lower() not in _BOOLEANS:
        raise UserError(f"{_REPORT_POLICY}: {report_policy!r} is neither true nor false")
    settings = AgentSettings(
        node=node_name,
        endpoints=_paths(endpoints) or [Path(KUBELET_ROOT, "pod-resources/kubelet.sock")],
        checkpoint_directories=_paths(
            [KUBELET_ROOT, f"{KUBELET_ROOT}/device-plugins"] if directories is None else directories
        ),
        report_policy=_BOOLEANS[report_policy.lower()],
        zone_types=parse_zone_types(zone_types or ()),
        required_resources=["cpu", "memory"] if required is None else split_values(required),
        kubelet_config=(
            _configz(kubelet_url, token_file, None if insecure else ca_file)
            if kubelet_url
            else _paths(kubelet_config) or [Path(KUBELET_ROOT, "config.yaml")]
        ),
        sysfs=sysfs,
        poll_seconds=_interval("--poll-interval", poll_interval),
        heartbeat_seconds=_interval("--heartbeat-interval", heartbeat_interval),
    )
    return lambda address: serve(address, kubeconfig, settings)


def split_values(given: Iterable[str]) -> list[str]:
    """A flag may be repeated, and each value is a line of CSV."""
    return [
        value.strip()
        for row in csv.reader(each.replace("\n", ",") for each in given)
        for value in row
        if value.strip()
    ]


def parse_zone_types(given: Iterable[str]) -> dict[str, str]:
    types = {}
    for pair in split_values(given):
        resource, _, zone_type = (part.strip() for part in pair.partition("="))
        if not resource or zone_type in ("", "Socket", "Numa"):
            raise UserError(f"--resource-name-to-zone-type-map: {pair!r} is not like nvidia.com/gpu=GPU")
        types[resource] = zone_type
    return types


def _paths(given: Iterable[str] | None) -> list[Path]:
    return [Path(each.removeprefix("unix://")) for each in split_values(given or ())]


def _configz(url: str, token_file: Path, ca_file: Path | None) -> "Configz":
    from moorage_agent.settings import Configz

    if not url.startswith("https://"):
        raise UserError(f"--kubelet-url: {url!r} does not begin with https://")
    return Configz(url, token_file, ca_file)


def _interval(flag: str, text: str) -> float:
    interval = seconds(flag, text)
    if interval < 0.1:
        raise UserError(f"{flag} must be at least 100ms")
    return interval

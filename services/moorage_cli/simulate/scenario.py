"""Reads and checks all input, before anything is started."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from moorage.cluster.pod import GATE
from moorage.cluster.reading.meta import MALFORMED
from moorage.documents import describe, read_documents
from moorage.errors import UserError
from moorage.features.registry import load_config, reduce_manifest
from moorage.framework.config import Config
from moorage.kube.manifests import read_manifests
from moorage_cli.sandbox.client import Object
from moorage_cli.simulate.cleaning import cleaned, is_over
from moorage_cli.simulate.gaps import fill_gaps
from moorage_cli.simulate.objects import SAMPLES, Name, controller_of, is_misspelt, is_taken, name_of, of_kind
from moorage_cli.simulate.wiring import Wiring

_DNS_NAME = re.compile(r"[a-z0-9]([-.a-z0-9]{0,61}[a-z0-9])?")


@dataclass(frozen=True)
class Scenario:
    dump: list[Object]
    change: list[Object]
    config: Config
    settings: Object
    """The content of Moorage's --config file."""
    wiring: Wiring
    notes: list[str]
    """How the sandbox will differ from the files."""
    samples: list[Object]
    """The NodeMetrics and PodMetrics of the dump, then those of the change."""

    @property
    def schedulers(self) -> tuple[str, ...]:
        return tuple(self.wiring.schedulers)

    @property
    def uses_gates(self) -> bool:
        return self.wiring.has_webhook and any(
            (each.get("spec") or {}).get("enforceAt") == "Admission" for each in (*self.dump, *self.change)
        )


class _Owner(msgspec.Struct, rename="camel"):
    api_version: str
    kind: str
    name: str
    uid: str = ""


class _Metadata(msgspec.Struct, rename="camel"):
    name: str
    namespace: str = ""
    uid: str = ""
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    owner_references: list[_Owner] = []


class _Condition(msgspec.Struct):
    type: str = ""


class _Status(msgspec.Struct):
    conditions: list[_Condition] = []


class _Spec(msgspec.Struct, rename="camel"):
    priority_class_name: str = ""
    runtime_class_name: str = ""


class _Shape(msgspec.Struct):
    """What this package reads of any object. The API server checks the rest."""

    metadata: _Metadata
    spec: _Spec | None = None
    status: _Status | None = None
    provisioner: str = ""


def read_scenario(
    cluster: Sequence[Path],
    apply: Sequence[Path],
    config: Path | None,
    schedulers: Sequence[str] = (),
    stock_schedulers: Sequence[str] = (),
) -> Scenario:
    """Raises UserError."""
    for flag, names in (("--scheduler-name", schedulers), ("--stock-scheduler", stock_schedulers)):
        if bad := [name for name in names if not _DNS_NAME.fullmatch(name)]:
            raise UserError(f"{flag}: {bad[0]!r} must consist of a-z, digits, '-' and '.'")
    if both := set(schedulers) & set(stock_schedulers):
        raise UserError(f"{min(both)} is given to both --scheduler-name and --stock-scheduler")
    loaded = load_config(config)
    notes: list[str] = []
    dump, change = _read(cluster, "the dump", notes), _read(apply, "the change", notes)
    if not change:
        raise UserError(" ".join(["--apply: there is no object to simulate.", *notes[-1:]]))
    nodes = {name_of(node).name for node in of_kind((*dump, *change), "Node")}
    if not nodes:
        raise UserError("--cluster: the dump has no nodes")
    places = {None, *nodes}
    if lost := {name_of(pod) for pod in of_kind(dump, "Pod") if _node_of(pod) not in places}:
        notes.append(f"Left out pods whose nodes the dump lacks: {len(lost)}, such as {min(lost)}.")
        dump = [item for item in dump if name_of(item) not in lost]
    _require_replica_sets(dump)
    samples = of_kind((*dump, *change), *SAMPLES)
    dump, change = ([item for item in items if item["kind"] not in SAMPLES] for items in (dump, change))
    dump += fill_gaps(dump, change)
    wiring = Wiring.of([*dump, *change], schedulers, stock_schedulers)
    if bad := [name for name in wiring.schedulers if not _DNS_NAME.fullmatch(str(name))]:
        raise UserError(f"--cluster: {bad[0]!r} cannot be the name of Moorage's scheduler")
    notes += wiring.notes()
    scenario = Scenario(dump, change, loaded, _without_pauses(config), wiring, notes, samples)
    if scenario.uses_gates:
        _gate_new_pods(change, {name_of(item) for item in dump})
    return scenario


def _gate_new_pods(change: Sequence[Object], existing: set[Name]) -> None:
    """These are created before the webhook runs. The controller lifts the gate if no policy wants it."""
    for pod in of_kind(change, "Pod"):
        if name_of(pod) not in existing and not _node_of(pod):
            gates = pod.setdefault("spec", {}).setdefault("schedulingGates", [])
            gates += [] if {"name": GATE} in gates else [{"name": GATE}]


def _read(paths: Iterable[Path], title: str, notes: list[str]) -> list[Object]:
    """Read the objects in these files. Of two with the same name, the later wins."""
    taken: dict[Name, Object] = {}
    skipped: Counter[str] = Counter()
    closing: set[str] = set()
    for path in paths:
        for number, item in enumerate(read_manifests(path), 1):
            if not is_taken(item):
                if is_misspelt(item):
                    raise UserError(f"{path}: there is no kind {item['kind']} in {item['apiVersion']}")
                skipped[f"{item['kind']} ({item['apiVersion']})"] += 1
                continue
            try:
                msgspec.convert(item, _Shape)
                reduce_manifest(item)
                if item["kind"] == "Namespace" and "deletionTimestamp" in item["metadata"]:
                    closing.add(name_of(item).name)
                elif not is_over(item):
                    taken[name_of(item)] = cleaned(item)
            except (*MALFORMED, TypeError, KeyError) as error:
                cause = f"{error} is missing" if isinstance(error, KeyError) else describe(error, item)
                raise UserError(f"{path}: object {number} ({item['kind']}): {cause}") from None
    if skipped:
        listed = ", ".join(f"{count} {kind}" for kind, count in sorted(skipped.items()))
        notes.append(f"Skipped in {title}: {listed}.")
    return [item for name, item in taken.items() if name.namespace not in closing]


def _node_of(pod: Object) -> str | None:
    return pod.get("spec", {}).get("nodeName") or None


def _require_replica_sets(dump: Sequence[Object]) -> None:
    """Refuse a Deployment without its ReplicaSet, since it would make all of its pods a second time."""
    present = {name_of(item) for item in dump}
    for owner in filter(None, map(controller_of, of_kind(dump, "Pod"))):
        deployment = Name("Deployment", owner.namespace, owner.name.rpartition("-")[0])
        if owner.kind == "ReplicaSet" and owner not in present and deployment in present:
            raise UserError(f"--cluster: the dump has {deployment} and its pods, but lacks {owner}")


def _without_pauses(config: Path | None) -> Object:
    """Remove the pauses from the settings. They only protect a live cluster, and change no outcome."""
    documents = read_documents(config) if config else []
    settings: Object = documents[0] if documents else {}
    shorter = {
        "holds": {"settle": "0s"},
        "spread": {"rebalanceInterval": "1s"},
        "load": {"interval": "500ms"},
    }
    for section, changes in shorter.items():
        settings[section] = (settings.get(section) or {}) | changes
    return settings

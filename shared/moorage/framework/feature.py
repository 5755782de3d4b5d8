"""What a feature declares. The services, the command line and the chart's roles all read it."""

from collections.abc import Callable, Collection, Coroutine, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import chain
from typing import Any, NoReturn

from moorage.cluster.grant import Grant
from moorage.cluster.kind import Kind
from moorage.cluster.kinds import SOURCE
from moorage.cluster.metrics import METRICS_KINDS, METRICS_STATUS
from moorage.cluster.scopes import Summary
from moorage.cluster.state import Cluster
from moorage.framework.catalog import Catalog, PolicySource
from moorage.framework.config import Config, FeatureSettings
from moorage.framework.controller.reconciler import Reconciler
from moorage.framework.engine import Engine
from moorage.framework.gates.pods import GATED_RESOURCE
from moorage.framework.gates.scopes import Gating
from moorage.framework.holds import ATTEMPT_KINDS, PINS
from moorage.framework.quota import AnyPolicy, QuotaPolicy
from moorage.framework.schedulers import SCHEDULER_CALLS
from moorage.framework.verbs import Routes
from moorage.framework.views.explain import Explainer, Explaining, Notes
from moorage.framework.views.findings import Check
from moorage.framework.views.policies import policy_tables
from moorage.framework.views.tables import GATED, HELD, NODE_USE, WAITING, Row, Rows, Table
from moorage.kube.permission import Permission
from moorage.kube.resource import Resource
from moorage.kube.resources import NAMESPACE_RESOURCE, NODE_METRICS_RESOURCE, SHARED_RESOURCES
from moorage.store.client import Store
from moorage.store.replica import Replica
from moorage.store.transaction import Transactions

Recorder = Callable[[Store, str, str, Replica, Config], Coroutine[Any, Any, object]]
"""Runs in the leading watcher. The two strings are its lease's token and the epoch."""
Loop = Callable[[Transactions, Engine], Coroutine[Any, Any, NoReturn]]
HoldKeeper = Callable[[Grant, Cluster, float], bool]
"""Tells whether a hold has to stay although it seems to be over."""


@dataclass(frozen=True, kw_only=True)
class Feature:
    """A feature's parts. Its CRDs are the files in `crds/` and `upstream-crds/` of its folder."""

    resources: Sequence[Resource] = ()
    """The watcher publishes these."""
    metrics: Callable[[Cluster, Config], Sequence[Kind[Any]]] = lambda *_: ()
    """The kinds of record from metrics.k8s.io that it needs now. The watcher polls only for these."""
    grants: Sequence[Kind[Any]] = ()
    """The kinds that it writes to Redis itself."""
    settings: Mapping[str, type[FeatureSettings]] = field(default_factory=dict)
    """The feature's sections of the settings file, by field name. They create its policies."""
    routes: Mapping[str, Routes] = field(default_factory=dict)
    """Extra routes, by the name of the worker that serves them."""
    loops: Mapping[str, Loop] = field(default_factory=dict)
    """Tasks that run in each replica of a worker, by the worker's name."""
    summarize: Callable[[Summary, Cluster], Summary] = lambda summary, _: summary
    """Adds to what the gateway goes by while no worker answers. Its policies' scopes are there already."""
    gating: Gating | None = None
    """Which pods its policies want gated."""
    recorders: Sequence[Recorder] = ()
    hold_keepers: Sequence[Callable[[], HoldKeeper]] = ()
    reconcilers: Sequence[type[Reconciler]] = ()
    """The loops that run in the leading controller."""
    permissions: Sequence[Permission] = ()
    """What they need, beyond patching pods, creating Events and writing the status of its resources."""
    tables: Sequence[Table] = ()
    waiting: Sequence[Rows] = ()
    """More rows for the table of waiting pods."""
    explainers: Sequence[Explainer] = ()
    notes: Sequence[Notes] = ()
    checks: Sequence[Check] = ()
    policy_objects: PolicySource | None = None
    """Its policy objects, for `state policies`, `validate`, audits and the Ready condition."""


class FeatureSet:
    """Some features, with what the framework itself adds to each list."""

    def __init__(self, features: Sequence[Feature]) -> None:
        self.all = features
        self.resources = (*SHARED_RESOURCES, *(each for feature in features for each in feature.resources))
        self.catalog = Catalog([feature.policy_objects for feature in features if feature.policy_objects])
        self.explain = Explaining(
            self.catalog,
            [each for feature in features for each in feature.explainers],
            [each for feature in features for each in feature.notes],
        ).explain
        self.gatings = [feature.gating for feature in features if feature.gating]
        self.gate_resources = (
            GATED_RESOURCE,
            NAMESPACE_RESOURCE,
            *(each for gating in self.gatings for each in gating.resources),
        )
        """What the controller watches by itself, so that it can lift gates without Redis."""
        # Holds are the first grants, since a new Redis waits only so long for them to be written back.
        grants = (
            *ATTEMPT_KINDS,
            PINS,
            SCHEDULER_CALLS,
            *(each for feature in features for each in feature.grants),
        )
        watched = (each.records for each in self.resources)
        self.kinds: dict[str, Kind[Any]] = {
            kind.name: kind for kind in (*watched, *METRICS_KINDS, *grants, SOURCE)
        }

    def unserved_policies(self, left_out: Collection[str]) -> dict[type, str]:
        """The types of policy object that need one of these workers, each with that worker."""
        return {
            kind.type: worker
            for feature in self.all
            for worker in left_out
            if feature.policy_objects and (worker in feature.routes or worker in feature.loops)
            for kind in feature.policy_objects.kinds
        }

    @cached_property
    def tables(self) -> dict[str, Table]:
        sources = [WAITING.rows, *(each for feature in self.all for each in feature.waiting)]

        def waiting(engine: Engine, cluster: Cluster, now: float) -> Iterator[Row | None]:
            return chain.from_iterable(rows(engine, cluster, now) for rows in sources)

        own = (each for feature in self.all for each in feature.tables)
        tables = (replace(WAITING, rows=waiting), *policy_tables(self.catalog), *own, GATED, HELD, NODE_USE)
        return {table.name: table for table in tables}

    @cached_property
    def permissions(self) -> dict[str, list[Permission]]:
        """What each service may do. The watcher needs its rights even for a kind that is not installed."""
        watcher = _watching(self.resources)
        # Before a hold expires, the watcher asks whether its watch is hiding a change.
        watcher += [Permission("get", "pods"), Permission("get", "persistentvolumeclaims")]
        watcher += [
            Permission("list", each, NODE_METRICS_RESOURCE.group, partial(Cluster.all, kind=METRICS_STATUS))
            for each in ("nodes", "pods")
        ]
        statuses = (
            Permission(
                verb, f"{each.records.name}/status", each.group, partial(Cluster.all, kind=each.records)
            )
            for each in self.resources
            for verb in ("get", "patch")
            if each.has_status
        )
        own = (each for feature in self.all for each in feature.permissions)
        return {
            "watcher": watcher,
            "controller": [
                Permission("patch", "pods"),
                Permission("create", "events"),
                *statuses,
                *own,
                *_watching(self.gate_resources),
            ],
        }

    def needed_metrics(self, cluster: Cluster, config: Config) -> set[Kind[Any]]:
        return {kind for feature in self.all for kind in feature.metrics(cluster, config)}

    def summarize(self, policies: Sequence[AnyPolicy], cluster: Cluster) -> Summary:
        """Policies that only audit or only score reject nothing, so their pods are only concerned."""
        rejecting = (
            each for each in policies if not each.audit and (isinstance(each, QuotaPolicy) or each.filters)
        )
        # A policy from a file has no status that could say from when it applies.
        is_live = cluster.source is not None and cluster.source.live
        summary = Summary(
            tuple(chain.from_iterable(each.scopes(cluster) for each in rejecting)),
            concerned=tuple(chain.from_iterable(each.concerns(cluster) for each in policies))
            if is_live
            else None,
        )
        for feature in self.all:
            summary = feature.summarize(summary, cluster)
        return summary


def _watching(resources: Sequence[Resource]) -> list[Permission]:
    return [
        Permission(verb, each.records.name, each.group) for each in resources for verb in ("list", "watch")
    ]

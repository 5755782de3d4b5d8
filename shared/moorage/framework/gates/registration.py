"""The entries of the MutatingWebhookConfiguration that send selected pods to the webhook.

Whoever installs Moorage creates the configuration with one entry, the template, which says how to reach
the webhook and matches nothing. The controller adds the other entries, so they follow the policies.
"""

import json
from collections.abc import Iterable, Set
from typing import Any

import msgspec
from xxhash import xxh3_64_hexdigest

from moorage.cluster.labels import in_valid_syntax
from moorage.cluster.namespaces import NAME_LABEL
from moorage.cluster.selector import Requirement, Selector
from moorage.framework.gates.scopes import REVISION_LABELS, GateScope
from moorage.kube.names import api_path
from moorage.protocol import PROBE_LABEL

Entry = dict[str, Any]

DOMAIN = "placement.moorage.dev"
TEMPLATE = f"template.{DOMAIN}"
TIMEOUT_SECONDS = 5
MAX_SELECTOR_BYTES = 2000
"""With a longer selector, the webhook gets every pod of the policy's namespace."""
MAX_ENTRIES = 200
"""Each entry repeats the authority's certificate. With more, namespaced policies share two entries."""


def configuration(name: str, client_config: dict[str, Any]) -> dict[str, Any]:
    """A MutatingWebhookConfiguration that has only the template. The chart writes the same."""
    return {
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "MutatingWebhookConfiguration",
        "metadata": {"name": name},
        "webhooks": [{"name": TEMPLATE, **_common(client_config, "Ignore")}],
    }


def configuration_path(name: str | None = None) -> str:
    return api_path(
        "apis", "admissionregistration.k8s.io", "v1", "mutatingwebhookconfigurations", *filter(None, [name])
    )


def wanted_entries(
    client_config: dict[str, Any], scopes: Iterable[GateScope], exempt: Set[str], own_namespace: str
) -> tuple[list[Entry], str]:
    """The controller's entries, and a digest that changes with them.

    The last entry matches an Event that has the digest as a label. So a dry run of such an Event shows
    whether the API server has loaded this very version, and reaches the webhook.
    """
    scopes = list(filter(None, map(_registrable, scopes)))
    merged = _merged(scopes)
    if len(merged) > MAX_ENTRIES:
        merged = _merged(
            each._replace(pod_selector=(), excluded_owner_kinds=()) if each.namespace else each
            for each in scopes
        )
    entries = [
        _pod_entry(client_config, scope, namespaces, exempt, own_namespace)
        for scope, namespaces in merged.items()
    ]
    entries.sort(key=lambda each: each["name"])
    digest = _digest([client_config, entries])
    probe = {
        "name": f"probe-{digest}.{DOMAIN}",
        **_common(client_config, "Fail"),
        "rules": [_creation_of("events")],
        "objectSelector": {"matchLabels": {PROBE_LABEL: digest}},
    }
    return [*entries, probe], digest


def _registrable(scope: GateScope) -> GateScope | None:
    """The API server refuses the whole configuration for one bad or huge selector, and any tenant has one."""
    pods, namespaces = in_valid_syntax(scope.pod_selector), in_valid_syntax(scope.namespace_selector)
    if pods is None or namespaces is None:
        return None
    is_huge = scope.namespace and len(msgspec.json.encode(pods)) > MAX_SELECTOR_BYTES
    return scope._replace(pod_selector=() if is_huge else pods, namespace_selector=namespaces)


def _merged(scopes: Iterable[GateScope]) -> dict[GateScope, set[str]]:
    """Policies that differ only in their namespace share an entry."""
    merged: dict[GateScope, set[str]] = {}
    for scope in scopes:
        shape = scope._replace(policy=("", 0), namespace="*" if scope.namespace else "")
        merged.setdefault(shape, set()).update(filter(None, [scope.namespace]))
    return merged


def _pod_entry(
    client_config: dict[str, Any],
    scope: GateScope,
    namespaces: Set[str],
    exempt: Set[str],
    own_namespace: str,
) -> Entry:
    listed = [Requirement(NAME_LABEL, "In", tuple(sorted(namespaces)))] if namespaces else []
    not_exempt = Requirement(NAME_LABEL, "NotIn", tuple(sorted(exempt)))
    excluded = scope.excluded_owner_kinds
    by_label = (
        Requirement(label, "DoesNotExist") for kind, label in REVISION_LABELS.items() if kind in excluded
    )
    controllers = "object.metadata.?ownerReferences.orValue([]).filter(o, o.?controller.orValue(false))"
    conditions = {
        "not-bound": "!has(object.spec.nodeName)",
        "owner": f"!{controllers}.exists(o, o.kind in {json.dumps(excluded)})",
    }
    if "Pod" in excluded:
        conditions["not-bare"] = f"size({controllers}) > 0"
    if own_namespace not in exempt:  # Moorage's own pods must not wait for Moorage.
        is_own = "object.metadata.?labels['app.kubernetes.io/name'].orValue('') == 'moorage'"
        conditions["not-moorage"] = f"!(request.namespace == {json.dumps(own_namespace)} && {is_own})"
    entry = {
        "rules": [_creation_of("pods")],
        "namespaceSelector": _label_selector((*scope.namespace_selector, *listed, not_exempt)),
        "objectSelector": _label_selector((*scope.pod_selector, *by_label)),
        "matchConditions": [{"name": name, "expression": text} for name, text in conditions.items()],
        "reinvocationPolicy": "IfNeeded",
    }
    policy = "Fail" if scope.has_limit else "Ignore"
    name = f"{'limits' if scope.has_limit else 'weights'}-{_digest(entry)}.{DOMAIN}"
    return {"name": name, **_common(client_config, policy), **entry}


def _common(client_config: dict[str, Any], failure_policy: str) -> Entry:
    return {
        "clientConfig": client_config,
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "failurePolicy": failure_policy,
        "timeoutSeconds": TIMEOUT_SECONDS,
    }


def _creation_of(resource: str) -> dict[str, Any]:
    return {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": [resource]}


def _label_selector(selector: Selector) -> dict[str, Any]:
    return {"matchExpressions": msgspec.to_builtins(list(selector))} if selector else {}


def _digest(value: object) -> str:
    return xxh3_64_hexdigest(msgspec.json.encode(value, order="sorted"))

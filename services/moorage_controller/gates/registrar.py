"""Keeps the webhook's registration in step with the policies, and tests that it works.

Every replica does this, with no lease and no Redis. They write the same entries, and only over the version
that they have read.
"""

import asyncio
import time
from typing import Any, NoReturn

import msgspec
import structlog
from prometheus_client import REGISTRY, Gauge

from moorage.cluster.kind import Kind
from moorage.cluster.record import Record
from moorage.features.registry import FEATURES
from moorage.framework.config import Config
from moorage.framework.gates.registration import DOMAIN, TEMPLATE, configuration_path, wanted_entries
from moorage.framework.gates.state import WebhookState
from moorage.framework.watching.direct import DirectWatch
from moorage.kube.api import Api, ApiError
from moorage.kube.names import field_equals
from moorage.kube.resource import Resource
from moorage.protocol import PROBE_LABEL, PROBED
from moorage.service.settings import own_namespace
from moorage_controller.gates.view import scopes

log = structlog.get_logger()

PROBE_SECONDS = 10
RETRY_SECONDS = 0.1
TROUBLE_SECONDS = 5
"""A failure counts once it has lasted this long. An API server needs a moment to load new entries."""

WEBHOOK_UP = Gauge(
    "moorage_gate_webhook_up", "1 if the API server sends the selected pods to the webhook.", registry=None
)
"""Not exported by a controller that registers no webhook, which must not report one that is down."""


class Registration(Record, frozen=True):
    version: str
    webhooks: list[dict[str, Any]]


class NotGatingError(Exception):
    pass


def _reduce(raw: bytes | msgspec.Raw) -> Registration:
    found = msgspec.json.decode(raw)
    return Registration(found["metadata"]["resourceVersion"], found.get("webhooks", []))


REGISTRATIONS = Kind("mutatingwebhookconfigurations", Registration)
_INPUTS = (REGISTRATIONS, *(each.records for gating in FEATURES.gatings for each in gating.resources))


def registration_resource(name: str) -> Resource:
    return Resource(
        REGISTRATIONS,
        "admissionregistration.k8s.io/v1",
        "MutatingWebhookConfiguration",
        _reduce,
        namespaced=False,
        fields=field_equals("metadata.name", name),
    )


class Registrar:
    def __init__(self, name: str, api: Api, watch: DirectWatch, config: Config, state: WebhookState) -> None:
        self.has_worked = False
        self._name, self._api, self._watch, self._config, self._state = name, api, watch, config, state
        self._probed = "", 0.0
        """The digest of the entries that the last good probe saw, and its time."""

    async def run(self) -> NoReturn:
        WEBHOOK_UP.set_function(lambda: not self._state.problem)
        REGISTRY.register(WEBHOOK_UP)
        failing_since = None
        while True:
            seen, due = self._watch.cluster.version(*_INPUTS), time.monotonic() + 1
            try:
                await self._update()
            except (ApiError, NotGatingError) as error:
                failing_since = failing_since or time.monotonic()
                if is_trouble := time.monotonic() - failing_since > TROUBLE_SECONDS:
                    self._set_problem(str(error))
                await asyncio.sleep(1 if is_trouble else RETRY_SECONDS)
            else:
                failing_since, self.has_worked = None, True
                self._set_problem("")
                # Pods that are created before a new policy's entry escape it, so every moment counts.
                while self._watch.cluster.version(*_INPUTS) == seen and time.monotonic() < due:
                    await self._watch.changed(1)

    async def _update(self) -> None:
        if not self._watch.is_fresh(self._config.max_state_age):
            raise NotGatingError(self._watch.problem() or "the controller has not listed the policies yet")
        found = self._watch.cluster.all(REGISTRATIONS).get(self._name)
        template = (
            next((each for each in found.webhooks if each["name"] == TEMPLATE), None) if found else None
        )
        if found is None or template is None:
            raise NotGatingError(f"there is no MutatingWebhookConfiguration {self._name} with {TEMPLATE}")
        wanted = scopes(self._watch.cluster)
        policies = {each.policy for each in wanted}
        if self._config.on_failure == "allow":
            wanted = [each._replace(has_limit=False) for each in wanted]
        client = template["clientConfig"]
        entries, digest = wanted_entries(client, wanted, self._config.exempt_namespaces, own_namespace())
        kept = [each for each in found.webhooks if each is template or not each["name"].endswith(DOMAIN)]
        # A name holds a digest of its entry. Comparing more would fight with AKS, which edits selectors.
        if [(each["name"], each["clientConfig"]) for each in found.webhooks if each not in kept] != [
            (each["name"], client) for each in entries
        ]:
            patch = {"metadata": {"resourceVersion": found.version}, "webhooks": [*kept, *entries]}
            await self._api.patch(configuration_path(self._name), patch)
        if self._probed[0] != digest or (wanted and time.monotonic() - self._probed[1] > PROBE_SECONDS):
            await self._probe(digest)
        self._state.policies = policies

    async def _probe(self, digest: str) -> None:
        self._probed = "", 0
        metadata = {"generateName": "moorage-probe-", "labels": {PROBE_LABEL: digest}}
        event = {"metadata": metadata, "involvedObject": {"namespace": "default"}}
        answer = await self._api.call("POST", "/api/v1/namespaces/default/events", {"dryRun": "All"}, event)
        if msgspec.json.decode(answer)["metadata"]["labels"][PROBE_LABEL] != PROBED:
            raise NotGatingError("the API server does not call the webhook")
        self._probed = digest, time.monotonic()

    def _set_problem(self, problem: str) -> None:
        if problem and problem != self._state.problem:
            log.warning("new pods are not being gated", cause=problem)
        self._state.problem = problem

"""Checks Volcano's scheduler configuration: its tiers, its actions and the extender's arguments."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from moorage.cluster.duration import Duration
from moorage.cluster.jobs import POD_GROUPS
from moorage.errors import UserError
from moorage.features.queues.records import QUEUE_POLICIES
from moorage.framework.views.findings import Finding, Level, NoEvidenceError, or_ok
from moorage_cli.doctor.evidence import Evidence
from moorage_cli.installer.document import Document
from moorage_cli.installer.volcano_bypasses import bypasses
from moorage_cli.installer.volcano_conf import extender_entries, url_of
from moorage_cli.installer.volcano_version import LATEST
from moorage_cli.scheduler_config import TIMEOUT_SECONDS
from moorage_cli.volcano_config import VERBS

VOLCANO_ROUTES = tuple(f"/{verb}" for verb in (*VERBS, "onSessionOpen", "jobReady"))
DEFAULT_TIMEOUT_SECONDS = 1

_INSTALL = "moorage install volcano --url URL"
_HARMFUL_VERBS = {
    "jobReady": "an outage of Moorage then stops all binding",
    "onSessionOpen": "it sends the whole cluster in every session",
}


def check_volcano(evidence: Evidence) -> list[Finding]:
    listing = evidence.listing
    if isinstance(listing.volcano, str):
        fix = "Use credentials that may list pods and ConfigMaps."
        raise NoEvidenceError(f"Could not look for Volcano's ConfigMap: {listing.volcano}", fix)
    if not listing.volcano:
        if listing.cluster.all(POD_GROUPS):
            fix = "Compare its configuration with what `moorage scheduler-config volcano` prints."
            raise NoEvidenceError("There are PodGroups, but Volcano's ConfigMap was not found.", fix)
        return [Finding(Level.OK, "Volcano's scheduler is not installed.")]
    findings: list[Finding] = []
    for name, text in listing.volcano.items():
        try:
            findings += _faults(name, Document(name, text.encode()), evidence)
        except UserError as error:
            fix = "Start from what `moorage scheduler-config volcano` prints."
            findings.append(Finding(Level.ERROR, f"Volcano's configuration is unreadable: {error}", fix))
    return or_ok(findings, f"{', '.join(listing.volcano)} lets Moorage's answers count.")


def volcano_timeout(evidence: Evidence) -> float:
    timeouts = []
    with suppress(NoEvidenceError, UserError, ValueError):
        confs = evidence.listing.volcano
        for name, text in () if isinstance(confs, str) else confs.items():
            if (arguments := _arguments(Document(name, text.encode()))) is not None:
                timeouts.append(_timeout(arguments))
    return min(timeouts, default=DEFAULT_TIMEOUT_SECONDS)


def _faults(name: str, conf: Document, evidence: Evidence) -> Iterator[Finding]:
    # What Volcano decides without Moorage matters most to those who have set limits on its queues.
    level = Level.ERROR if evidence.known_cluster.all(QUEUE_POLICIES) else Level.WARNING
    arguments = _arguments(conf)
    if arguments is None:
        yield Finding(level, f"{name}: no tier has the extender plugin, so Moorage is not asked.", _INSTALL)
        return
    url = url_of({"arguments": arguments})
    wrong = [verb for verb in VERBS if arguments.get(f"extender.{verb}Verb") != verb]
    if url and len(wrong) == len(VERBS):
        message = f"{name}: the extender at {url} has none of Moorage's verbs, so Moorage is not asked."
        yield Finding(level, message, f"Volcano takes one extender. To replace it: {_INSTALL} --replace")
        return
    for bypass in bypasses(conf, evidence.listing.volcano_versions.get(name, LATEST)):
        yield Finding(level, f"{name}: {bypass.problem}.", bypass.fix)
    if any(map(url_of, extender_entries(conf)[:-1])):
        message = (
            f"{name}: an entry of the extender other than the last has arguments. Volcano reports "
            "the end of a session only to the last, and a placement to each that has arguments."
        )
        yield Finding(Level.WARNING, message, _INSTALL)
    if wrong:
        yield Finding(level, f"{name}: verbs are missing or misspelt: {', '.join(wrong)}.", _INSTALL)
    yield from _risks(name, arguments)
    gateway = evidence.gateway_or_cause
    if not isinstance(gateway, str) and not gateway.calls(VOLCANO_ROUTES):
        message = f"{name} names {url}, but Volcano has not called this gateway."
        fix = "See that this is Moorage's address, and that Volcano reaches it. It may call another replica."
        yield Finding(Level.WARNING, message, fix)


def _risks(name: str, arguments: Mapping[str, Any]) -> Iterator[Finding]:
    for verb, harm in _HARMFUL_VERBS.items():
        if arguments.get(key := f"extender.{verb}Verb"):
            yield Finding(Level.WARNING, f"{name}: {key} is set, and {harm}.", f"Remove {key}.")
    if arguments.get("extender.ignorable") is True:
        message = f"{name}: the extender is ignorable, so pods pass Moorage's limits while it is down."
        yield Finding(Level.WARNING, message, "Set extender.ignorable: false.")
    fix = f"Set extender.httpTimeout: {TIMEOUT_SECONDS}s."
    try:
        if (timeout := _timeout(arguments)) < TIMEOUT_SECONDS:
            message = f"{name}: the timeout is only {timeout:g}s, so a call fails if one worker stalls."
            yield Finding(Level.WARNING, message, fix)
    except ValueError as error:
        yield Finding(Level.WARNING, f"{name}: extender.httpTimeout: {error}.", fix)


def _arguments(conf: Document) -> Mapping[str, Any] | None:
    """The arguments of the extender's last entry with a URL, whose functions replace the earlier ones'.

    None if there is no extender. Raises UserError if the configuration has the wrong shape.
    """
    entries = extender_entries(conf)
    return next((each["arguments"] for each in reversed(entries) if url_of(each)), {}) if entries else None


def _timeout(arguments: Mapping[str, Any]) -> float:
    return Duration.parse(arguments.get("extender.httpTimeout", 0)) or DEFAULT_TIMEOUT_SECONDS

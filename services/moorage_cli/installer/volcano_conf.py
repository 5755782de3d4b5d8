"""The extender plugin's entry in volcano-scheduler.conf, and what around it would bypass Moorage."""

from typing import Any

import msgspec

from moorage.errors import UserError
from moorage_cli.installer.document import Document
from moorage_cli.volcano_secret import without_secret

EXTENDER = "extender"
_URL = "extender.urlPrefix"
# These charge a job to its queue as they vote, even if Moorage then holds it.
_QUOTA_PLUGINS = ("proportion", "capacity")
_ADMITTING_PLUGINS = (*_QUOTA_PLUGINS, "overcommit", "resourcequota", "sla")
_VICTIM_PLUGINS = ("priority", "gang", "conformance", "drf", "cdp", "pdb", "tdm", *_QUOTA_PLUGINS)

Plugin = dict[str, Any]


class _Plugin(msgspec.Struct):
    name: str
    arguments: dict[str, Any] | None = None


class _Tier(msgspec.Struct):
    plugins: list[_Plugin]


class _Conf(msgspec.Struct):
    actions: str
    tiers: list[_Tier]


def called_url(conf: Document) -> str | None:
    """Without its secret. None if there is no extender."""
    for tier in conf.view(_Conf).tiers:
        for plugin in tier.plugins:
            if plugin.name == EXTENDER:
                return without_secret(str((plugin.arguments or {}).get(_URL, ""))).rstrip("/")
    return None


def put_plugin(conf: Document, plugin: Plugin) -> None:
    """In place of the extender that is there, else before the queues' quota plugin, else last."""
    if found := _find(conf, EXTENDER):
        plugins, index = found
        if plugins[index].get("arguments") != plugin["arguments"]:
            plugins[index]["arguments"] = plugin["arguments"]
    elif found := _find(conf, *_QUOTA_PLUGINS):
        found[0].insert(found[1], plugin)
    elif conf.data["tiers"]:
        conf.data["tiers"][-1]["plugins"].append(plugin)
    else:
        raise UserError(f"{conf.name}: there is no tier to add the extender to")


def remove_plugin(conf: Document) -> None:
    if found := _find(conf, EXTENDER):
        del found[0][found[1]]


def bypasses(conf: Document) -> list[str]:
    """Each way in which Volcano would decide without Moorage, with its fix."""
    view = conf.view(_Conf)
    actions = [each.strip() for each in view.actions.split(",")]
    tiers = [[plugin.name for plugin in tier.plugins] for tier in view.tiers]
    own = next((index for index, names in enumerate(tiers) if EXTENDER in names), None)
    if own is None:
        return ["no tier has the extender plugin"]
    earlier = [name for names in tiers[:own] for name in names]
    ahead = earlier + tiers[own][: tiers[own].index(EXTENDER)]
    found = []
    if actions[0] != "enqueue":
        found.append("enqueue is not the first action, so jobs can start unasked; put it first")
    if names := _among(earlier, _ADMITTING_PLUGINS):
        found.append(f"an earlier tier ({names}) admits jobs before Moorage is asked; use one tier")
    if names := _among(ahead, _QUOTA_PLUGINS):
        found.append(f"{names} charges its queue for jobs that Moorage holds; list the extender before it")
    if {"preempt", "reclaim"} & set(actions):
        if names := _among(earlier, _VICTIM_PLUGINS):
            found.append(f"an earlier tier ({names}) picks victims before Moorage is asked; use one tier")
        if names := _among([name for later in tiers[own + 1 :] for name in later], _VICTIM_PLUGINS):
            found.append(f"a later tier ({names}) can evict the pods that Moorage protects; use one tier")
    if names := _among(actions, ("gangpreempt", "gangreclaim")):
        found.append(f"{names} never asks an extender about victims; use preempt and reclaim")
    return found


def _among(names: list[str], wanted: tuple[str, ...]) -> str:
    return ", ".join(name for name in names if name in wanted)


def _find(conf: Document, *names: str) -> tuple[list[Plugin], int] | None:
    for number, tier in enumerate(conf.view(_Conf).tiers):
        for index, plugin in enumerate(tier.plugins):
            if plugin.name in names:
                return conf.data["tiers"][number]["plugins"], index
    return None

"""Reads volcano-scheduler.conf: its actions, its tiers and the extender's entries."""

from typing import Any

import msgspec

from moorage_cli.installer.document import Document
from moorage_cli.installer.volcano_layout import Tier
from moorage_cli.installer.volcano_plugins import EXTENDER, Plugin
from moorage_cli.volcano_secret import without_secret


class _Plugin(msgspec.Struct):
    name: str
    arguments: dict[str, Any] | None = None


class _Tier(msgspec.Struct):
    plugins: list[_Plugin]


class _Conf(msgspec.Struct):
    actions: str
    tiers: list[_Tier]


def actions_of(conf: Document) -> list[str]:
    return [each.strip() for each in conf.view(_Conf).actions.split(",")]


def tiers_of(conf: Document) -> list[Tier]:
    """The document's own lists, so a change to them changes it. Raises UserError for a wrong shape."""
    conf.view(_Conf)
    return [tier["plugins"] for tier in conf.data["tiers"]]


def extender_entries(conf: Document) -> list[Plugin]:
    return [plugin for tier in tiers_of(conf) for plugin in tier if plugin["name"] == EXTENDER]


def url_of(entry: Plugin) -> str:
    """The entry's URL without its secret. Empty if it has none, and so shares that of another entry."""
    return without_secret(str((entry.get("arguments") or {}).get("extender.urlPrefix") or "")).rstrip("/")


def called_urls(conf: Document) -> list[str]:
    return list(dict.fromkeys(filter(None, map(url_of, extender_entries(conf)))))

"""Policies from other packages, found through their entry points."""

from collections.abc import Mapping
from dataclasses import is_dataclass
from importlib.metadata import EntryPoint, entry_points
from typing import Any, Literal

import msgspec

from moorage.documents import describe
from moorage.errors import UserError
from moorage.framework.guard import Guarded
from moorage.framework.policy import NodePolicy
from moorage.service.settings import Section, Weight

GROUP = "moorage.policies"


class PluginSettings(Section, frozen=True):
    mode: Literal["Enforce", "Audit", "Off"] = "Enforce"
    weight: Weight | None = None
    settings: dict[str, Any] = msgspec.field(default_factory=dict)


def load_plugins(configured: Mapping[str, PluginSettings], taken: set[str]) -> list[Guarded]:
    """Every installed plugin that is not off, by name. Raises UserError rather than run without one."""
    installed = sorted(entry_points(group=GROUP), key=lambda entry: entry.name)
    if missing := sorted(configured.keys() - {entry.name for entry in installed}):
        raise UserError(f"plugins.{missing[0]}: no package registers that name under {GROUP}")
    plugins = []
    for entry in installed:
        options = configured.get(entry.name, PluginSettings())
        if options.mode != "Off":
            if entry.name in taken:
                raise UserError(f"plugin {entry.name}: another policy has that name")
            taken.add(entry.name)
            plugin = _create(entry, options.settings)
            plugins.append(
                Guarded(plugin, entry.name, options.weight or plugin.weight, audit=options.mode == "Audit")
            )
    return plugins


def _create(entry: EntryPoint, settings: dict[str, Any]) -> NodePolicy[Any]:
    try:
        shape = entry.load()
        if not (isinstance(shape, type) and issubclass(shape, NodePolicy)):
            raise TypeError(f"{entry.value} is not a subclass of moorage.NodePolicy")
        plugin: NodePolicy[Any] = shape(**settings)  # Refuses an unknown key by name.
        return msgspec.convert(settings, shape) if is_dataclass(shape) else plugin
    except msgspec.ValidationError as error:
        raise UserError(f"plugins.{entry.name}.settings: {describe(error)}") from None
    except Exception as error:
        way_out = f"plugins.{entry.name}.mode: Off skips it"
        raise UserError(f"plugin {entry.name}: {type(error).__name__}: {error} ({way_out})") from None

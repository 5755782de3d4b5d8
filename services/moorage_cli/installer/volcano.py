"""Edits the ConfigMap of Volcano's scheduler, which reads it again by itself."""

import asyncio
from dataclasses import dataclass
from typing import NoReturn

from moorage.errors import UserError
from moorage_cli.errors import CommandError
from moorage_cli.installer.document import Document
from moorage_cli.installer.gateway import Gateway
from moorage_cli.installer.node import digest
from moorage_cli.installer.run import Notice, Run, say
from moorage_cli.installer.volcano_bypasses import bypasses
from moorage_cli.installer.volcano_conf import called_urls, tiers_of
from moorage_cli.installer.volcano_config_map import Receipt, Target, VolcanoConfigMap, opened
from moorage_cli.installer.volcano_layout import add_entries, remove_entries
from moorage_cli.installer.volcano_managers import IfManaged, chart_values
from moorage_cli.installer.volcano_version import Version
from moorage_cli.volcano_config import extender_arguments
from moorage_cli.volcano_secret import masked, with_secret

WATCH_SECONDS = 10


@dataclass(frozen=True)
class Choices:
    ignorable: bool
    replace: bool = False
    version: Version | None = None
    """By default it comes from the scheduler's image."""
    if_managed: IfManaged = IfManaged.FAIL


async def install(target: Target, gateway: Gateway, run: Run, choices: Choices) -> None:
    """Wire Moorage into Volcano's ConfigMap, unless another tool would undo that."""
    url = gateway.url.rstrip("/")
    if run.wait and not run.dry_run:
        say(f"Waiting for the gateway at {url} ...")
        await gateway.wait_until_ready(run.timeout)
    async with opened(target) as conf:
        original, content = await _wired(conf, gateway, choices)
        if not conf.manager or conf.is_installed or choices.if_managed == IfManaged.EDIT:
            await conf.write(content, Receipt(url, digest(content), original.decode()), run)
            if conf.manager:
                say(f"Warning: {conf.manager} owns {target}, and will undo this; see --print-values.")
        elif content == conf.content:
            say(f"Nothing to change: {conf.manager} has wired Moorage in.")
        else:
            say(f"{conf.manager} owns {target}, so it is unchanged. Set these values of Volcano's chart:")
            print(masked(chart_values(content)), flush=True)
            say("--print-values gives them with the secret in place of ***.")
            if choices.if_managed == IfManaged.FAIL:
                raise CommandError(
                    "Volcano does not call Moorage yet; --if-managed=edit edits the ConfigMap anyway"
                )


async def show_values(target: Target, gateway: Gateway, choices: Choices) -> None:
    async with opened(target) as conf:
        print(chart_values((await _wired(conf, gateway, choices))[1]), end="")


async def keep_installed(target: Target, gateway: Gateway, run: Run, choices: Choices) -> NoReturn:
    """Put the entries back if the ConfigMap has lost them, as it does when Volcano's manifests are applied.

    That keeps the receipt, and an uninstall does not. A ConfigMap that another tool owns is left to it.
    """
    notice = Notice()
    while True:
        try:
            async with opened(target) as conf:
                is_lost = not called_urls(conf.document)
                if is_lost and conf.receipt and not conf.manager:
                    original, content = await _wired(conf, gateway, choices)
                    receipt = Receipt(gateway.url.rstrip("/"), digest(content), original.decode())
                    await conf.write(content, receipt, run)
                is_left = is_lost and conf.manager
                notice.show(f"{conf.manager} owns {target}, which does not call Moorage." if is_left else "")
        except (CommandError, UserError) as error:
            notice.show(str(error))
        await asyncio.sleep(WATCH_SECONDS)


async def _wired(conf: VolcanoConfigMap, gateway: Gateway, choices: Choices) -> tuple[bytes, bytes]:
    """The configuration without Moorage, and with it."""
    url, target = gateway.url.rstrip("/"), conf.target
    others = [each for each in called_urls(conf.document) if each not in conf.own_urls(url)]
    if others and not choices.replace:
        raise UserError(
            f"{target}: Volcano takes one extender, and calls {others[0]!r}; --replace replaces it"
        )
    version = choices.version or await conf.scheduler_version()
    original = conf.unwired(url)
    wired = Document(target, original)
    if not (tiers := tiers_of(wired)):
        raise UserError(f"{target}: there is no tier to add the extender to")
    remove_entries(tiers, lambda _: True)
    called = with_secret(url, gateway.volcano_secret or "")
    add_entries(tiers, extender_arguments(called, ignorable=choices.ignorable), version)
    _require_safe(wired, version)
    return original, (conf.document if wired.data == conf.document.data else wired).render()


def _require_safe(wired: Document, version: Version) -> None:
    found = bypasses(wired, version)
    if unsafe := [f"- {each.problem}. {each.fix}" for each in found if each.evicts_wrongly]:
        heading = f"{wired.name}: Moorage cannot protect pods under this configuration, so it is unchanged:"
        raise UserError("\n".join([heading, *unsafe]))
    for each in found:
        say(f"Warning: {each.problem}. {each.fix}")


async def uninstall(target: Target, run: Run, url: str = "") -> None:
    async with opened(target) as conf:
        may_edit = conf.is_installed or not conf.manager
        content = conf.unwired(conf.receipt.url) if conf.receipt and may_edit else conf.content
        await conf.write(content, None, run)
        if conf.manager and content != conf.content:
            say(f"Warning: {conf.manager} owns {target}. Remove any values there that name Moorage.")
        if url and url.rstrip("/") in called_urls(Document(target, content)):
            raise CommandError(
                f"{target} still calls {url}, and Volcano would place no pod without it; "
                f"first take the extender's entries out{f' through {conf.manager}' if conf.manager else ''}"
            )

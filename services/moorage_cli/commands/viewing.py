"""`moorage explain` and `moorage state`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from moorage.errors import UserError


class Output(StrEnum):
    TEXT = "text"
    JSON = "json"


class TableOutput(StrEnum):
    TEXT = "text"
    JSON = "json"
    CSV = "csv"


Files = Annotated[list[Path] | None, typer.Option(help="Answer from these dumps, with no Moorage running.")]
ConsoleUrl = Annotated[
    str | None,
    typer.Option(
        envvar="MOORAGE_CONSOLE_URL", help="Ask this console.", show_default="port 8714 on loopback"
    ),
]
RedisUrl = Annotated[
    str | None, typer.Option(envvar="MOORAGE_REDIS_URL", help="Read this Redis, if no console is named.")
]
ConfigFile = Annotated[
    Path | None, typer.Option(envvar="MOORAGE_CONFIG", help="The settings, for dumps and Redis.")
]
OutputFormat = Annotated[Output, typer.Option("--output", "-o", help="How to print.")]


def register(app: typer.Typer) -> None:
    app.command()(explain)
    app.command()(state)


def explain(
    pod: Annotated[str, typer.Argument(metavar="NAMESPACE/POD", help="A pod, a queued job or a PodGroup.")],
    cluster: Files = None,
    console_url: ConsoleUrl = None,
    redis_url: RedisUrl = None,
    config: ConfigFile = None,
    output: OutputFormat = Output.TEXT,
) -> None:
    """Say why a pod waits, and what would make it fit."""
    import asyncio

    from moorage_cli.viewing.run import run_explain
    from moorage_cli.viewing.sources import Where

    asyncio.run(
        run_explain(Where(cluster or (), console_url, redis_url, config), pod, as_json=output is Output.JSON)
    )


def state(
    table: Annotated[
        str | None, typer.Argument(help="Such as waiting, groups or decisions. Without one, the top of each.")
    ] = None,
    search: Annotated[str, typer.Option(help="Only rows that contain this text, in any case.")] = "",
    limit: Annotated[
        int | None, typer.Option(min=0, help="Rows of each table; 0 for all, as JSON and CSV have.")
    ] = None,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Print decisions as they are made.")] = False,
    cluster: Files = None,
    console_url: ConsoleUrl = None,
    redis_url: RedisUrl = None,
    config: ConfigFile = None,
    output: Annotated[TableOutput, typer.Option("--output", "-o", help="How to print.")] = TableOutput.TEXT,
) -> None:
    """Show what Moorage knows: policies, groups, storage, queues, usage, holds, lag and decisions."""
    from moorage.features.registry import FEATURES
    from moorage_cli.signals import run_until_signal
    from moorage_cli.viewing.run import follow_decisions, run_state
    from moorage_cli.viewing.sources import Where

    where, as_json = Where(cluster or (), console_url, redis_url, config), output is TableOutput.JSON
    if limit is None:
        limit = 10 if follow else 0 if output is not TableOutput.TEXT else 50 if table else 10
    tables = ["lag", *FEATURES.tables]
    if table not in (None, *tables, "decisions"):
        raise UserError(f"there is no table {table!r}; choose one of {', '.join(tables)} and decisions")
    if follow and table not in (None, "decisions"):
        raise UserError("--follow is only for decisions")
    if output is TableOutput.CSV and (follow or not table):
        raise UserError("-o csv needs the name of one table, such as usage, and no --follow")
    names = [table] if table else tables
    run_until_signal(
        follow_decisions(where, search, limit, as_json=as_json)
        if follow
        else run_state(where, names, search, limit, output)
    )

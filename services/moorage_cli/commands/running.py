"""Turns a function into a service's command, with the flags that all services share."""

import inspect
from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any

import typer

from moorage_cli.commands import options

if TYPE_CHECKING:
    from moorage.service.server import Address

Serve = Callable[["Address"], Coroutine[Any, Any, None]]


def add_service(
    app: typer.Typer,
    name: str,
    default_port: int,
    prepare: Callable[..., Serve],
    *,
    takes_calls: bool = False,
    **command_options: Any,
) -> None:
    """`prepare` takes the service's own flags. `takes_calls` adds those of the gateway and its workers."""

    def command(
        host: options.Host = options.LOOPBACK,
        port: options.Port = default_port,
        log_level: options.LogLevel = options.Verbosity.INFO,
        log_format: options.LogFormat = options.Format.AUTO,
        secret_file: options.SecretFile = None,
        drain: options.Drain = "0s",
        **own: Any,
    ) -> None:
        import uvloop

        from moorage.service.logs import configure_logging
        from moorage.service.secret import SharedSecret
        from moorage.service.server import Address

        address = Address(host, port, options.seconds("--drain", drain), SharedSecret.load(secret_file))
        configure_logging(name, log_level, log_format)
        uvloop.run(prepare(**own)(address))

    left_out = ("own",) if takes_calls else ("own", "secret_file", "drain")
    shared = (each for each in inspect.signature(command).parameters.values() if each.name not in left_out)
    flags = inspect.Signature([*inspect.signature(prepare).parameters.values(), *shared])
    vars(command)["__signature__"] = flags  # typer reads the flags from this.
    command.__doc__ = prepare.__doc__
    app.command(name, rich_help_panel="Single services", **command_options)(command)

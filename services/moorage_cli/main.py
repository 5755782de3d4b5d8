"""The entry point. Commands import what they run when they run, so each service loads only its own code."""

import gc
import os
import sys
from collections.abc import Sequence
from io import TextIOWrapper
from typing import Annotated, NoReturn

import typer

from moorage.errors import UserError
from moorage.printable import printable
from moorage_cli.commands import (
    agent,
    console,
    crds,
    demo,
    doctor,
    install,
    release,
    scheduler_config,
    secrets,
    services,
    simulate,
    uninstall,
    up,
    validate,
    viewing,
    webhook,
)
from moorage_cli.errors import BAD_INPUT, FAILED, CommandError

# In the order of --help.
_COMMANDS = (
    demo,
    validate,
    simulate,
    up,
    viewing,
    doctor,
    crds,
    scheduler_config,
    install,
    uninstall,
    release,
    secrets,
    services,
    console,
    agent,
    webhook,
)

# A shell expands `--cluster *.yaml` to several words, and typer takes one word for each flag.
_FLAGS_WITH_MANY_VALUES = ("--cluster", "--apply")


def main(name: str = "moorage") -> NoReturn:
    tune_process()
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(
            errors="backslashreplace"
        )  # As stderr does, in a locale that lacks a character.
    arguments = repeat_flags(sys.argv[1:]) or ["--help"]
    try:
        sys.exit(build_app()(arguments, prog_name=name, standalone_mode=False))
    except typer.TyperException as error:
        _fail(error.format_message(), error.exit_code)
    except UserError as error:
        _fail(str(error), BAD_INPUT)
    except CommandError as error:
        _fail(str(error), FAILED)


def tune_process() -> None:
    # By default Python looks for reference cycles after every 700 new objects. Moorage makes few cycles.
    gc.set_threshold(20_000)
    # numpy would start a spinning thread per core, for linear algebra that Moorage never does.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def kubectl_plugin() -> NoReturn:
    """`kubectl moorage`. kubectl passes on everything after the plugin's name."""
    main("kubectl moorage")


def build_app() -> typer.Typer:
    app = typer.Typer(
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_moorage)
    for module in _COMMANDS:
        module.register(app)
    return app


def repeat_flags(arguments: Sequence[str]) -> list[str]:
    """Turn `--cluster A B` into `--cluster A --cluster B`."""
    repeated: list[str] = []
    flag = None
    for argument in arguments:
        if argument.startswith("-"):
            name = argument.partition("=")[0]
            flag = name if name in _FLAGS_WITH_MANY_VALUES else None
        elif flag and repeated[-1] != flag:
            repeated.append(flag)
        repeated.append(argument)
    return repeated


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"moorage {version('moorage')}")
        raise typer.Exit


def _moorage(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """A Kubernetes scheduler extender that keeps placement limits exact during a burst."""


def _fail(message: str, exit_code: int) -> NoReturn:
    one_line = " ".join(line.strip() for line in message.splitlines())
    print(f"moorage: {printable(one_line)}", file=sys.stderr)
    sys.exit(exit_code)

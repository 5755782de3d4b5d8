"""Structured logs: JSON for machines, readable on a terminal."""

import logging
import sys
import traceback
from dataclasses import dataclass
from typing import TextIO

import structlog
from structlog.typing import EventDict, ExcInfo, Processor, WrappedLogger

from moorage.printable import printable


def configure_logging(service: str, level: str, log_format: str) -> None:
    """`log_format` is `json`, `console`, or `auto` to choose by whether stderr is a terminal."""

    def add_service(_logger: WrappedLogger, _method: str, event: EventDict) -> EventDict:
        event["service"] = service
        return event

    terminal = sys.stderr.isatty()
    readable = log_format == "console" or (log_format == "auto" and terminal)
    context: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper("%H:%M:%S" if readable else "iso", utc=not readable),
        add_service,
    ]
    render: list[Processor] = (
        [_escape, structlog.dev.ConsoleRenderer(colors=terminal, exception_formatter=_write_traceback)]
        if readable
        else [structlog.processors.format_exc_info, structlog.processors.JSONRenderer()]
    )
    threshold = logging.getLevelNamesMapping()[level.upper()]
    structlog.configure(
        processors=context + render,
        wrapper_class=structlog.make_filtering_bound_logger(threshold),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
    )
    # Libraries get the same format, but never the debug level, at which they print credentials.
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=context,
            processors=[structlog.stdlib.ProcessorFormatter.remove_processors_meta, *render],
        )
    )
    logging.basicConfig(handlers=[handler], level=max(threshold, logging.WARNING), force=True)


@dataclass(frozen=True)
class _Escaped:
    """Text that the renderer must not escape a second time."""

    text: str

    def __repr__(self) -> str:
        return self.text


def _escape(_logger: WrappedLogger, _method: str, event: EventDict) -> EventDict:
    """The readable renderer prints most control characters as they are, and names are users' text."""
    for key, value in event.items():
        if key == "event":
            event[key] = printable(str(value))
        elif key != "exc_info" and not (isinstance(value, str) and value.isprintable()):
            event[key] = _Escaped(printable(repr(value)))
    return event


def _write_traceback(output: TextIO, failure: ExcInfo) -> None:
    """Every line is indented, so that a message with a line break cannot pass for another log entry."""
    for line in "".join(traceback.format_exception(*failure)).rstrip("\n").split("\n"):
        output.write(f"\n  {printable(line)}")

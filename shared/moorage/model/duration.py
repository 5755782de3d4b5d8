"""Durations in Go's syntax, which Kubernetes users already know."""

import re
from typing import Self

_UNITS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1.0, "m": 60.0, "h": 3600.0}
_TERM = re.compile(r"(\d{1,12}(?:\.\d*)?|\.\d+)(ns|us|µs|ms|s|m|h)", re.ASCII)


class Duration(float):
    """Seconds, written as `500ms`, `30s` or `1h30m`."""

    @classmethod
    def parse(cls, text: object) -> Self:
        """Raises ValueError. A bare number other than 0 is refused, since its unit would be a guess."""
        if text in ("0", 0) and text is not False:
            return cls(0)
        if not isinstance(text, str) or not text or _TERM.sub("", text):
            raise ValueError(f"{text!r} is not a duration, such as 500ms, 30s or 1h30m")
        return cls(sum(float(number) * _UNITS[unit] for number, unit in _TERM.findall(text)))

"""Durations in Go's syntax, which Kubernetes users already know."""

import re
from typing import Self

_UNITS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "μs": 1e-6, "ms": 1e-3, "s": 1.0, "m": 60.0, "h": 3600.0}
_TERM = re.compile(r"(\d+(?:\.\d*)?|\.\d+)(ns|us|µs|μs|ms|s|m|h)", re.ASCII)
PATTERN = rf"\+?(?:{_TERM.pattern})+"
_FORM = re.compile(PATTERN, re.ASCII)
_LONGEST_SECONDS = 2**63 / 1e9


class Duration(float):
    """Seconds, written as `500ms`, `30s` or `1h30m`."""

    @classmethod
    def parse(cls, text: object) -> Self:
        """Raises ValueError. A bare number other than 0 is refused, since its unit would be a guess."""
        if text in ("0", 0) and text is not False:
            return cls(0)
        if not isinstance(text, str) or not _FORM.fullmatch(text):
            raise ValueError(f"{text!r:.42} is not a duration, such as 500ms, 30s or 1h30m")
        seconds = sum(float(number) * _UNITS[unit] for number, unit in _TERM.findall(text))
        if seconds >= _LONGEST_SECONDS:
            raise ValueError(f"{text!r:.42} is not a duration of less than 292 years")
        return cls(seconds)

"""The findings, for people."""

import textwrap
from collections import Counter
from collections.abc import Mapping, Sequence

from rich.console import Console
from rich.text import Text

from moorage.framework.views.findings import Finding, Level
from moorage.printable import printable

_STYLES = {
    Level.OK: "green",
    Level.NOTE: "cyan",
    Level.SKIPPED: "dim",
    Level.WARNING: "yellow",
    Level.ERROR: "bold red",
}
_LEVEL_WIDTH = 9
_NARROWEST = 30


def print_findings(findings: Mapping[str, Sequence[Finding]], console: Console) -> None:
    """Lines are wrapped on a terminal only, so that grep finds them whole."""
    indent = _LEVEL_WIDTH + max(map(len, findings)) + 2
    for check, found in findings.items():
        for each in found:
            lines = [printable(each.message), *([f"Fix: {printable(each.fix)}"] if each.fix else [])]
            if console.is_terminal:
                width = max(_NARROWEST, console.width - indent)
                lines = [
                    part for line in lines for part in textwrap.wrap(line, width, break_on_hyphens=False)
                ]
            level = each.level.ljust(_LEVEL_WIDTH), _STYLES[each.level]
            text = f"\n{' ' * indent}".join(lines)
            console.print(Text.assemble(level, check.ljust(indent - _LEVEL_WIDTH), text), soft_wrap=True)
    counts = Counter(each.level for found in findings.values() for each in found)
    console.out(
        f"\nErrors: {counts[Level.ERROR]}. Warnings: {counts[Level.WARNING]}. "
        f"Checks skipped: {counts[Level.SKIPPED]}."
    )

"""What a scene works with: the sandbox, the examples and the terminal."""

import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from rich.console import Console
from rich.padding import Padding
from rich.table import Table

from moorage.kube.manifests import read_manifests
from moorage_cli.errors import CommandError, WaitTimeoutError
from moorage_cli.sandbox.client import Client
from moorage_cli.sandbox.placements import PENDING, count_placements
from moorage_cli.sandbox.policies import wait_until_observed
from moorage_cli.sandbox.usage import MadeUpUsage
from moorage_cli.shipped import EXAMPLES
from moorage_cli.waiting import wait_until

NAMESPACE = "default"

_BAR_WIDTH = 40


@dataclass(frozen=True)
class DemoStage:
    client: Client
    console: Console
    usage: MadeUpUsage
    patience_seconds: float = 60

    async def apply(self, example: str) -> None:
        """Create the objects of a file in examples/, in order."""
        self.say(f"kubectl apply -f examples/{example}", style="dim")
        for manifest in read_manifests(EXAMPLES / example):
            created = await self.client.create(manifest, NAMESPACE)
            if created["kind"].endswith(("Policy", "Rule")):
                await wait_until_observed(self.client, created)

    def say(self, text: str, style: str = "") -> None:
        self.console.print(Padding.indent(text, 2), style=style)

    async def expect_pods(self, app: str, node_label: str, expected: Mapping[str, int]) -> None:
        """Show where an app's pods are, by a label of their nodes. Fail unless they get to `expected`."""
        started = time.monotonic()
        actual: dict[str, int] = {}

        async def as_expected() -> bool:
            nonlocal actual
            actual = await count_placements(self.client, NAMESPACE, node_label, labels=f"app={app}")
            return actual == expected

        with suppress(WaitTimeoutError):
            await wait_until(as_expected, f"the pods of {app}", timeout=self.patience_seconds, interval=0.25)
        self._draw(actual, time.monotonic() - started)
        if actual != expected:
            raise CommandError(f"the pods of {app} should have ended as {dict(expected)}, not {actual}")

    def _draw(self, counts: Mapping[str, int], seconds: float) -> None:
        table = Table.grid(padding=(0, 2))
        table.add_column(min_width=10)
        table.add_column(justify="right", min_width=3)
        block = "█" if self.console.encoding.startswith("utf") else "#"
        scale = min(1.0, _BAR_WIDTH / max(counts.values(), default=1))
        for group in sorted(counts, key=lambda name: name == PENDING):
            bar = block * max(1, round(counts[group] * scale))
            table.add_row(group, str(counts[group]), bar, style="yellow" if group == PENDING else "cyan")
        self.console.print(Padding.indent(table, 4))
        self.console.print(f"    after {seconds:.1f} s", style="dim")

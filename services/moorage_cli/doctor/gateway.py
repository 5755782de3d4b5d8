"""What the gateway's /readyz and /metrics say."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import aiohttp
from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.samples import Sample

_TIMEOUT = aiohttp.ClientTimeout(total=10, connect=3)
_REQUESTS = "moorage_request_duration_seconds"
_LAST_CALL = "moorage_filter_last_call_timestamp_seconds"


@dataclass(frozen=True)
class Gateway:
    """Its counts are those of the replicas that were read, each since its start."""

    problem: str
    """Why it is not ready."""
    samples: Sequence[Sample]
    replicas: int = 1

    @classmethod
    def of(cls, metrics: str, problem: str = "") -> "Gateway":
        # The storage gauges, which can be many, are not worth parsing.
        ours = (line for line in metrics.splitlines() if line.startswith(("moorage_", "process_start")))
        families = text_string_to_metric_families("\n".join(ours))
        return cls(problem, [sample for family in families for sample in family.samples])

    def total(self, name: str) -> float:
        return sum(sample.value for sample in self.samples if sample.name == name)

    def largest(self, name: str) -> float:
        return max((sample.value for sample in self.samples if sample.name == name), default=0)

    @property
    def last_call(self) -> tuple[float, str] | None:
        """When kube-scheduler last filtered a pod, and whether it sent "names" or "nodes"."""
        calls = ((each.value, each.labels["form"]) for each in self.samples if each.name == _LAST_CALL)
        return max(calls, default=None)

    def calls(self, routes: Collection[str], *, failed: bool = False) -> int:
        counts = self._of_routes(f"{_REQUESTS}_count", routes)
        return int(sum(each.value for each in counts if not failed or each.labels["status"] != "200"))

    def calls_slower_than(self, seconds: float, routes: Collection[str]) -> int:
        """At least so many: the histogram knows only its buckets' bounds."""
        buckets = self._of_routes(f"{_REQUESTS}_bucket", routes)
        bound = min((le for each in buckets if (le := float(each.labels["le"])) >= seconds), default=0)
        faster = sum(each.value for each in buckets if float(each.labels["le"]) == bound)
        return self.calls(routes) - int(faster)

    def _of_routes(self, name: str, routes: Collection[str]) -> list[Sample]:
        return [each for each in self.samples if each.name == name and each.labels["route"] in routes]


async def read_gateways(urls: Sequence[str]) -> Gateway | str:
    """All replicas as one, or why one of them is not there."""
    replicas = []
    for url in urls:
        if isinstance(found := await _read(url), str):
            return f"No gateway at {url}: {found}"
        replicas.append(found)
    problem = "; ".join(sorted({each.problem for each in replicas} - {""}))
    return Gateway(problem, [sample for each in replicas for sample in each.samples], len(replicas))


async def _read(url: str) -> Gateway | str:
    try:
        async with aiohttp.ClientSession(timeout=_TIMEOUT) as session:
            async with session.get(f"{url}/readyz", allow_redirects=False) as answer:
                text = (await answer.text(errors="replace"))[:1000].strip()
                problem = "" if answer.ok else "; ".join(text.splitlines()) or f"status {answer.status}"
            async with session.get(f"{url}/metrics", allow_redirects=False) as answer:
                if not answer.ok:
                    return f"/metrics answered {answer.status}"
                metrics = await answer.text(errors="replace")
        if "moorage_filter_most_candidates" not in metrics:
            return "what answers there is not Moorage's gateway"
        return Gateway.of(metrics, problem)
    except (aiohttp.ClientError, TimeoutError, ValueError) as error:
        return str(error) or "timed out"

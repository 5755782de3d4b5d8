"""What the gateway's /readyz and /metrics say."""

import ssl
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import partial
from http import HTTPStatus
from pathlib import Path

import aiohttp
from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.samples import Sample

from moorage.errors import UserError
from moorage.service.secret import SharedSecret

TOKEN_VARIABLE = "MOORAGE_METRICS_TOKEN"
_TIMEOUT = aiohttp.ClientTimeout(total=10, connect=3)
_REQUESTS = "moorage_request_duration_seconds"
_LAST_CALL = "moorage_filter_last_call_timestamp_seconds"


@dataclass(frozen=True)
class GatewayStatus:
    """The sums of the gateway replicas' metrics, each counted since that replica started."""

    problem: str
    """Why it is not ready."""
    samples: Sequence[Sample]
    replicas: int = 1

    @classmethod
    def of(cls, metrics: str, problem: str = "") -> "GatewayStatus":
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
        """A lower bound on the number of slower calls: the histogram knows only its buckets' bounds."""
        buckets = self._of_routes(f"{_REQUESTS}_bucket", routes)
        bound = min((le for each in buckets if (le := float(each.labels["le"])) >= seconds), default=0)
        faster = sum(each.value for each in buckets if float(each.labels["le"]) == bound)
        return self.calls(routes) - int(faster)

    def _of_routes(self, name: str, routes: Collection[str]) -> list[Sample]:
        return [each for each in self.samples if each.name == name and each.labels["route"] in routes]


@dataclass(frozen=True)
class Trust:
    """How to know a gateway that serves TLS, and the token that its metrics ask for."""

    context: ssl.SSLContext | bool = True
    server_name: str | None = None
    token: str = field(default="", repr=False)

    @classmethod
    def of(cls, ca_file: Path | None, server_name: str | None) -> "Trust":
        token = next(iter(SharedSecret.load(variable=TOKEN_VARIABLE).values), "")
        try:
            return cls(ssl.create_default_context(cafile=ca_file) if ca_file else True, server_name, token)
        except ssl.SSLError:
            raise UserError(f"--tls-ca-file: {ca_file} holds no PEM certificate") from None
        except OSError as error:
            raise UserError(f"--tls-ca-file: {ca_file}: {error.strerror}") from None


async def read_gateways(urls: Sequence[str], trust: Trust) -> GatewayStatus | str:
    """All replicas as one, or why one of them is not there."""
    replicas = []
    for url in urls:
        if isinstance(found := await _read(url, trust), str):
            return f"No gateway at {url}: {found}"
        replicas.append(found)
    problem = "; ".join(sorted({each.problem for each in replicas} - {""}))
    return GatewayStatus(problem, [sample for each in replicas for sample in each.samples], len(replicas))


async def _read(url: str, trust: Trust) -> GatewayStatus | str:
    try:
        async with aiohttp.ClientSession(timeout=_TIMEOUT) as session:
            get = partial(
                session.get, allow_redirects=False, ssl=trust.context, server_hostname=trust.server_name
            )
            async with get(f"{url}/readyz") as answer:
                text = (await answer.text(errors="replace"))[:1000].strip()
                problem = "" if answer.ok else "; ".join(text.splitlines()) or f"status {answer.status}"
            headers = {"Authorization": f"Bearer {trust.token}"} if trust.token else {}
            async with get(f"{url}/metrics", headers=headers) as answer:
                if answer.status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
                    return f"/metrics answered {answer.status}; put the gateway's token into {TOKEN_VARIABLE}"
                if not answer.ok:
                    return f"/metrics answered {answer.status}"
                metrics = await answer.text(errors="replace")
        if "moorage_filter_most_candidates" not in metrics:
            return "what answers there is not Moorage's gateway"
        return GatewayStatus.of(metrics, problem)
    except aiohttp.ClientConnectorCertificateError as error:
        cause = str(getattr(error.certificate_error, "verify_message", error)).rstrip(".")
        return f"its certificate was not accepted ({cause}); see --tls-ca-file and --tls-server-name"
    except aiohttp.ServerDisconnectedError:
        return "it hung up" + ", as one with TLS does unless the URL says https://" * url.startswith("http:")
    except (aiohttp.ClientError, TimeoutError, ValueError) as error:
        return str(error) or "timed out"

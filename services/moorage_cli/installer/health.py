"""Whether the scheduler on this node is healthy, and whether it is a new process."""

import asyncio
import ssl
import time
from contextlib import closing
from dataclasses import dataclass
from urllib.parse import urlsplit

POLL_SECONDS = 0.1
STEADY_SECONDS = 5.0
"""A scheduler that is about to exit can answer for a moment."""
_ANSWER_SECONDS = 3


@dataclass(frozen=True)
class HealthReading:
    problem: str
    certificate: bytes | None = None
    """The scheduler's serving certificate. Each process makes its own, unless it is given one."""
    is_gone: bool = False


async def read_health(url: str) -> HealthReading:
    """Asked over a bare connection, since HTTP clients hide the certificate of a short answer."""
    parts, tls = urlsplit(url), None
    if parts.scheme == "https":
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE  # As the kubelet's probes do.
    try:
        async with asyncio.timeout(_ANSWER_SECONDS):
            reader, writer = await asyncio.open_connection(parts.hostname, parts.port, ssl=tls)
            with closing(writer):
                certificate = writer.get_extra_info("ssl_object").getpeercert(True) if tls else None
                writer.write(f"GET {parts.path} HTTP/1.0\r\nHost: {parts.netloc}\r\n\r\n".encode())
                status = (await reader.readline()).decode(errors="replace").partition(" ")[2].strip()
    except ConnectionRefusedError:
        return HealthReading(f"nothing listens at {url}", is_gone=True)
    except (OSError, ValueError) as error:
        return HealthReading(f"{url}: {str(error) or 'timed out'}")
    return HealthReading(
        "" if status.startswith("200") else f"{url} answers {status or 'nothing'}", certificate
    )


async def wait_until_healthy(url: str, timeout: float, *, replacing: HealthReading | None = None) -> str:
    """Return what is still wrong at the timeout, or nothing. The old process's health does not count."""
    deadline = time.monotonic() + timeout
    last = replacing or HealthReading("")
    is_new = replacing is None or replacing.is_gone
    steady_since = None
    while True:
        reading, now = await read_health(url), time.monotonic()
        changed = bool(reading.certificate and last.certificate and reading.certificate != last.certificate)
        is_new |= reading.is_gone or changed
        last = reading if reading.certificate else last
        problem = reading.problem or ("" if is_new else "the kubelet has not restarted it")
        if problem and now > deadline:
            return problem
        if problem or changed:
            steady_since = None
        elif steady_since is None:
            steady_since = now
        elif now - steady_since >= STEADY_SECONDS:
            return ""
        await asyncio.sleep(POLL_SECONDS)

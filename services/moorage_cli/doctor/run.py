"""Gathers the evidence, and prints the findings."""

import asyncio
import json
import os
import time
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from urllib.parse import urlsplit

from rich.console import Console

from moorage.errors import UserError
from moorage.features.registry import load_config
from moorage.framework.views.findings import Level
from moorage.kube.connect import find_kubeconfig
from moorage_cli.doctor.checks import examine
from moorage_cli.doctor.evidence import Evidence
from moorage_cli.doctor.gateway import Trust, read_gateways
from moorage_cli.doctor.listing import read_cluster
from moorage_cli.doctor.report import print_findings
from moorage_cli.doctor.scheduler_file import read_scheduler_file
from moorage_cli.errors import FAILED


def run_doctor(
    urls: Sequence[str],
    kubeconfig: Path | None,
    scheduler_config: Path | None,
    config: Path | None,
    trust: Trust,
    *,
    as_json: bool,
) -> int:
    """Return the exit code."""
    findings = examine(asyncio.run(gather(urls, kubeconfig, scheduler_config, config, trust)))
    listed = [{"check": check, **asdict(each)} for check, found in findings.items() for each in found]
    is_ok = all(each["level"] != Level.ERROR for each in listed)
    if as_json:
        print(json.dumps({"ok": is_ok, "findings": listed}, indent=2))
    else:
        print_findings(findings, Console(highlight=False))
    return 0 if is_ok else FAILED


async def gather(
    urls: Sequence[str],
    kubeconfig: Path | None,
    scheduler_config: Path | None = None,
    config: Path | None = None,
    trust: Trust | None = None,
) -> Evidence:
    """Raises UserError for a bad flag or file. What cannot be reached is evidence too."""
    urls, settings = list(dict.fromkeys(map(_checked, urls))), load_config(config)
    file = read_scheduler_file(scheduler_config) if scheduler_config else None
    has_kubeconfig = _has_credentials(kubeconfig)
    credentials = find_kubeconfig(kubeconfig) if has_kubeconfig else None
    now, gateway = time.time(), await read_gateways(urls, trust or Trust())
    listing = await read_cluster(credentials, settings) if has_kubeconfig else "there is no kubeconfig"
    return Evidence(", ".join(urls), gateway, listing, has_kubeconfig, file, settings, now)


def _has_credentials(kubeconfig: Path | None) -> bool:
    """Under `moorage up --cluster` there may be no cluster at all, which is no reason to stop."""
    named = kubeconfig or os.environ.get("KUBECONFIG") or os.environ.get("KUBERNETES_SERVICE_HOST")
    return bool(named) or Path("~/.kube/config").expanduser().exists()


def _checked(url: str) -> str:
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and "@" not in url:
            return url.rstrip("/").removesuffix("/scheduler")
    except ValueError:
        pass
    raise UserError("--url: expected a URL with no user in it, such as http://127.0.0.1:8713")

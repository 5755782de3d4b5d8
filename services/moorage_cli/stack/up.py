"""What `moorage up` does: check the input, start the stack, and stay until told to stop."""

import asyncio
import re

from moorage.errors import UserError
from moorage.features.registry import load_config, read_records
from moorage.kube.kubeconfig import read_kubeconfig
from moorage.service.logs import configure_logging
from moorage.store.client import Store
from moorage_cli.ports import require_free
from moorage_cli.signals import run_until_signal
from moorage_cli.stack.plan import StackSettings
from moorage_cli.stack.run import run_stack


def run_up(settings: StackSettings) -> None:
    configure_logging("up", settings.log_level, settings.log_format)
    _check(settings)
    run_until_signal(_serve(settings))


def without_password(url: str) -> str:
    url = re.sub(r"(?<=://)([^:/@]*):.*@", r"\1:***@", url)
    return re.sub(r"(?<=[?&]password=)[^&]*", "***", url)


def _check(settings: StackSettings) -> None:
    """Find bad input now. Otherwise each child would find it, and say so, on its own."""
    if settings.kubeconfig and settings.cluster:
        raise UserError("--kubeconfig and --cluster exclude each other: give one of them")
    if settings.register_webhook and settings.cluster:
        raise UserError("--register-webhook needs an API server, and --cluster has none")
    load_config(settings.config).policies()
    read_records(settings.cluster)
    if settings.kubeconfig:
        read_kubeconfig([settings.kubeconfig])
    if len(set(settings.ports.values())) < len(settings.ports):
        raise UserError("--port and --console-port must differ")
    for port in settings.ports.values():
        require_free(port)


async def _serve(settings: StackSettings) -> None:
    if settings.redis_url is not None:
        async with Store(settings.redis_url):  # It refuses a bad URL and an unsafe Redis.
            pass
    async with run_stack(settings) as stack:
        await stack.wait_ready()
        # The private Redis's password was made up, so this is the only way to learn it.
        redis_url = without_password(settings.redis_url) if settings.redis_url else stack.redis_url
        print(
            "Moorage is ready. Ctrl-C stops it.",
            f"  Gateway  {stack.gateway_url}",
            f"  Console  {stack.urls['console']}",
            f"  Redis    {redis_url}",
            sep="\n",
            flush=True,
        )
        await asyncio.Event().wait()

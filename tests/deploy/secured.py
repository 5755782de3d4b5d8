"""A gateway that wants client certificates, in front of a running stack's workers."""

from contextlib import asynccontextmanager

from tests.e2e.commands import launch


@asynccontextmanager
async def secured_gateway(stack, directory, port, authority, certificate, key):
    command = stack.children["gateway"].command
    workers = [each for each in map(str, command.arguments) if "-url=" in each]
    tls = f"--tls-cert-file={certificate}", f"--tls-key-file={key}", f"--tls-client-ca-file={authority}"
    secret = command.environment["MOORAGE_SECRET"]
    (own := directory / "secured").mkdir()
    async with launch(own, "gateway", f"--port={port}", *workers, *tls, MOORAGE_SECRET=secret) as gateway:
        await gateway.printed("worker is ready")
        yield

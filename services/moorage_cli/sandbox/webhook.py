"""Moorage's webhook, run and registered with the sandbox's API server."""

import base64
import os
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path

import aiohttp

from moorage.features.topology import keys
from moorage_cli.ports import LOOPBACK, free_port
from moorage_cli.processes import Command, serving
from moorage_cli.sandbox.api_server import ApiServer, answers
from moorage_cli.sandbox.client import Client, Object

NAME = "moorage-overcommit"


def webhook_configuration(url: str, certificate: bytes) -> Object:
    hook = {
        "name": "overcommit.moorage.dev",
        "clientConfig": {"url": f"{url}/mutate/nodes", "caBundle": base64.b64encode(certificate).decode()},
        "rules": [
            {
                "apiGroups": [""],
                "apiVersions": ["v1"],
                "operations": ["UPDATE"],
                "resources": ["nodes/status"],
            }
        ],
        "objectSelector": {"matchExpressions": [{"key": keys.MANAGED, "operator": "Exists"}]},
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "failurePolicy": "Ignore",
        "timeoutSeconds": 5,
    }
    return {
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "MutatingWebhookConfiguration",
        "metadata": {"name": NAME},
        "webhooks": [hook],
    }


@asynccontextmanager
async def run_webhook(
    server: ApiServer, client: Client, kubeconfig: Path | None = None
) -> AsyncIterator[str]:
    """Yield its URL. It borrows the API server's certificate, which is for the same address."""
    port = free_port()
    url = f"https://{LOOPBACK}:{port}"
    flags = {
        "host": LOOPBACK,
        "port": port,
        "kubeconfig": kubeconfig or server.kubeconfig,
        "tls-cert-file": server.certificate,
        "tls-key-file": server.certificate.with_suffix(".key"),
    }
    arguments = [
        sys.executable,
        "-P",
        "-m",
        "moorage_cli",
        "webhook",
        *(f"--{flag}={value}" for flag, value in flags.items()),
    ]
    command = Command("webhook", arguments, os.environ, log=server.directory / "webhook.log")
    async with serving(command, partial(answers, f"{url}/readyz")):
        await client.create(webhook_configuration(url, server.certificate.read_bytes()))
        try:
            yield url
        finally:
            with suppress(aiohttp.ClientError):
                await client.delete("MutatingWebhookConfiguration", NAME)

"""A gateway that wants client certificates, in front of a running stack's workers."""

from base64 import b64decode
from contextlib import asynccontextmanager

from moorage_cli.ports import free_port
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


def write_secret(secret, directory):
    directory.mkdir()
    for key, value in secret["data"].items():
        (directory / key).write_bytes(b64decode(value))
    return directory


def secret_value(chart, reference):
    return b64decode(chart["Secret", reference["name"]]["data"][reference["key"]]).decode()


@asynccontextmanager
async def gateway_of_chart(chart, stack, directory):
    """The chart's gateway with its flags and Secrets, on loopback and with a running stack's workers.

    Yields the ports that it got, by the ones that it has in the chart.
    """
    pod, command = chart.pods()["moorage-gateway"], stack.children["gateway"].command
    (container,) = pod["containers"]
    (secret,) = (each["secret"]["secretName"] for each in pod["volumes"] if "secret" in each)
    mounted = write_secret(chart["Secret", secret], directory / "gateway")
    ports = {each["containerPort"]: free_port() for each in container["ports"]}
    flags = [each for each in map(str, command.arguments) if "-url=" in each]
    for flag, _, value in (word.partition("=") for word in container["args"]):
        if flag.endswith("port"):
            flags.append(f"{flag}={ports[int(value)]}")
        elif flag.startswith("--tls-"):
            flags.append(f"{flag}={value.replace('/etc/moorage/tls', str(mounted))}")
    references = {
        each["name"]: each["valueFrom"]["secretKeyRef"] for each in container["env"] if "valueFrom" in each
    }
    variables = {name: secret_value(chart, reference) for name, reference in references.items()}
    variables["MOORAGE_SECRET"] = command.environment["MOORAGE_SECRET"]
    async with launch(mounted, "gateway", *flags, **variables) as gateway:
        await gateway.printed("worker is ready")
        yield ports

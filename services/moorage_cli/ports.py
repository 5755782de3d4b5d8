"""Ports on loopback, for the servers that one command starts."""

import os
import socket

from moorage.errors import UserError

LOOPBACK = "127.0.0.1"

# A port is free again until its server has started, so the kernel may offer it twice.
_handed_out: set[int] = set()


def free_port(*reserved: int) -> int:
    """Return an unused port that this process has not been given before, and that is none of `reserved`."""
    while True:
        with socket.create_server((LOOPBACK, 0)) as probe:
            port: int = probe.getsockname()[1]
        if port not in _handed_out and port not in reserved:
            _handed_out.add(port)
            return port


def require_free(port: int) -> None:
    try:
        socket.create_server((LOOPBACK, port)).close()
    except OSError as error:
        cause = os.strerror(error.errno or 0).lower()
        raise UserError(f"cannot listen on {LOOPBACK}:{port}: {cause}; choose another with --port") from error


def usual_or_free(port: int, *, avoid: int) -> int:
    try:
        require_free(port)
    except UserError:
        return free_port(avoid)
    return free_port(avoid) if port == avoid else port

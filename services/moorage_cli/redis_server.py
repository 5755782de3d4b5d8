"""A private Redis on loopback that asks for a password and keeps no data on disk."""

import asyncio
import os
import secrets
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from moorage.errors import UserError
from moorage_cli.binaries import PROGRAMS, find_program
from moorage_cli.ports import LOOPBACK, free_port
from moorage_cli.private_files import write_private
from moorage_cli.processes import Command

SERVER_VARIABLE = "MOORAGE_REDIS_SERVER"
_SERVERS = ("redis-server", "valkey-server")


async def find_redis(*, from_path: bool = True) -> Path:
    """Return Redis, or Valkey if the environment asks for it."""
    name = os.environ.get(SERVER_VARIABLE) or _SERVERS[0]
    if name not in _SERVERS:
        raise UserError(f"{SERVER_VARIABLE}: expected {' or '.join(_SERVERS)}, found {name!r}")
    return await find_program(name, None if from_path else PROGRAMS[name].version)


@dataclass(frozen=True)
class PrivateRedis:
    """Works in `directory`, which must hold no dump.rdb: Redis would load it."""

    directory: Path
    port: int = field(default_factory=free_port)
    password: str = field(default_factory=secrets.token_hex, repr=False)

    @property
    def url(self) -> str:
        # Without the user's name, redis-cli would send an empty one.
        return f"redis://default:{self.password}@{LOOPBACK}:{self.port}"

    async def command(self) -> Command:
        program = await find_redis()
        # Not a flag, since any user can read a command line.
        config = write_private(self.directory / "redis.conf", f"requirepass {self.password}\n".encode())
        settings = ["--bind", LOOPBACK, "--port", str(self.port), "--save", "", "--dir", str(self.directory)]
        # Redis refuses to start under a locale that is not installed.
        environment = {**os.environ, "LC_ALL": "C"}
        return Command("redis", [program, config, *settings], environment, log=self.directory / "redis.log")

    async def is_ready(self) -> bool:
        try:
            reader, writer = await asyncio.open_connection(LOOPBACK, self.port)
            with closing(writer):
                writer.write(f"AUTH {self.password}\r\nPING\r\n".encode())
                await reader.readline()
                return await reader.readline() == b"+PONG\r\n"
        except OSError:
            return False

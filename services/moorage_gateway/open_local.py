"""What open-local's CSI driver and dashboards call."""

from moorage.service.server import Handler
from moorage_gateway.pool import Pool


class OpenLocal:
    def __init__(self, filters: Pool) -> None:
        self._filters = filters

    def routes(self) -> dict[str, Handler]:
        return {}

    async def metrics(self) -> bytes:
        return b""

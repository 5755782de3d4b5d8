"""The filter worker's verbs for local volumes."""

from moorage.engine.engine import Engine
from moorage.service.server import Handler
from moorage.state.replica import Replica


def volume_routes(replica: Replica, engine: Engine) -> dict[str, Handler]:
    return {}

"""The console."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from html import escape
from importlib.resources import files

import aiohttp
from aiohttp import web

from moorage.errors import UserError
from moorage.features.registry import FEATURES, KINDS
from moorage.framework.clocks import service_engine
from moorage.framework.config import Config
from moorage.framework.viewer import NotFoundError, Viewer
from moorage.service.door import Handler
from moorage.service.server import Address, json_response, run_service
from moorage.store.client import Store, StoreError
from moorage.store.replica import Replica
from moorage_console.access import Check
from moorage_console.health import follow_services, health, parse_services, redis_problem
from moorage_console.overview import overview
from moorage_console.panels import node_panel, pod_panel, policy_panel, search_panel

SCRIPTS = ("dom.js", "widgets.js", "overview.js", "panels.js", "app.js")
PAGE = {
    "/": ("index.html", "text/html"),
    "/style.css": ("style.css", "text/css"),
    **{f"/{name}": (name, "text/javascript") for name in SCRIPTS},
}
FIRST_CARDS = ("waiting", "policies", "groups", "nodes")
CARDS = "".join(
    f'<section id="{table.name}" class="card table" tabindex="-1" data-empty="{escape(table.when_empty)}">'
    f'<header><h2>{escape(table.title)}</h2><span class="age"></span></header><div></div></section>'
    for table in sorted(FEATURES.tables.values(), key=lambda table: table.name not in FIRST_CARDS)
)
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Routes:
    def __init__(self, viewer: Viewer, replica: Replica, check: Check) -> None:
        self._viewer = viewer
        self._replica = replica
        self._check = check

    def all(self) -> dict[str, Handler]:
        handlers: dict[str, Callable[[web.Request], Awaitable[web.Response]]] = {
            **{path: partial(self._file, *each) for path, each in PAGE.items()},
            "/api/explain/{namespace}/{name}": self._explain,
            "/api/state/{table}": self._table,
            "/page/overview": self._overview,
            "/page/table/{table}": partial(self._table, with_links=True),
            "/page/pod": partial(self._panel, pod_panel),
            "/page/node": partial(self._panel, node_panel),
            "/page/policy": partial(self._panel, policy_panel),
            "/page/search": partial(self._panel, search_panel),
        }
        return {f"GET {path}": self._guarded(handler) for path, handler in handlers.items()}

    async def _file(self, name: str, content_type: str, _: web.Request) -> web.Response:
        text = files(__package__).joinpath("page", name).read_text("utf-8")
        return web.Response(text=text.replace("<!-- tables -->", CARDS), content_type=content_type)

    async def _explain(self, request: web.Request) -> web.Response:
        self._require_state()
        return json_response(await self._viewer.explain("{namespace}/{name}".format_map(request.match_info)))

    async def _overview(self, request: web.Request) -> web.Response:
        by = request.query.get("by", "")
        return json_response(await overview(self._viewer, by, is_loaded=self._replica.loaded))

    async def _panel(
        self, panel: Callable[[Viewer, str], Awaitable[object]], request: web.Request
    ) -> web.Response:
        self._require_state()
        return json_response(await panel(self._viewer, request.query.get("name", "")))

    async def _table(self, request: web.Request, *, with_links: bool = False) -> web.Response:
        name, query = request.match_info["table"], request.query
        if name != "lag":
            self._require_state()
        limit = query.get("limit", "0")
        if not (limit.isascii() and limit.isdecimal() and len(limit) < 10):
            raise UserError("limit must be a whole number")
        table = await (self._viewer.linked_table if with_links else self._viewer.table)(
            name, search=query.get("search", ""), limit=int(limit), after=query.get("after", "")
        )
        return json_response(table)

    def _require_state(self) -> None:
        if not self._replica.loaded:
            raise web.HTTPServiceUnavailable(text=f"{self._replica.outage()}\n", headers=HEADERS)

    def _guarded(self, handler: Callable[[web.Request], Awaitable[web.Response]]) -> Handler:
        async def handle(request: web.Request) -> web.Response:
            self._check(request)
            try:
                response = await handler(request)
            except (UserError, StoreError) as error:
                status = (
                    404 if isinstance(error, NotFoundError) else 400 if isinstance(error, UserError) else 503
                )
                response = web.Response(status=status, text=f"{error}\n")
            response.headers.update(HEADERS)
            return response

        return handle


async def serve(
    address: Address, redis_url: str, service_urls: Sequence[str], check: Check, config: Config
) -> None:
    services, engine = parse_services(service_urls), service_engine(config)
    async with Store(redis_url) as store, aiohttp.ClientSession() as session:
        replica = Replica(store, KINDS, config.max_state_age, pace=0.25)
        viewer = Viewer(
            FEATURES,
            engine,
            lambda: replica.cluster,
            replica.decisions,
            partial(health, services, session, store, replica),
            partial(redis_problem, store),
        )
        routes = Routes(viewer, replica, check).all()
        looking_up = partial(follow_services, services)
        await run_service(address, problem=replica.outage, routes=routes, tasks=[replica.follow, looking_up])

"""Gives each volume of a CSI storage class the pools that it counts against on one node."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from moorage.features.storage.charges import Charge
from moorage.features.storage.demand import VolumeRequest


class Route(NamedTuple):
    """Where one storage class's volumes go on one node. `ClassPools` explains `choices` and `overlaps`."""

    pools: tuple[str, ...]
    largest: int
    """The largest volume that the class can make."""
    choices: tuple[str, ...] = ()
    overlaps: tuple[str, ...] = ()
    is_shared: bool = False
    """Other nodes use its pool too."""


def route_requests(
    requests: Iterable[VolumeRequest], routes: Mapping[str, Route]
) -> tuple[VolumeRequest, ...]:
    """A request becomes one request for each pool that it counts against."""
    return tuple(each for request in requests for each in _routed(request, routes.get(request.storage_class)))


def route_charges(charges: Iterable[Charge], routes: Mapping[str, Route]) -> Iterator[Charge]:
    for charge in charges:
        route = routes.get(charge.request.storage_class)
        if route is None or (route.pools == (charge.request.pool,) and not route.overlaps):
            yield charge
            continue
        if charge.volume and route.choices:
            route = _after_choice(route, charge.chosen_pool)
        is_unsure = len(route.pools) > 1 and not route.choices
        for request in _routed(charge.request, route):
            yield charge._replace(request=request, uncertain=charge.uncertain or is_unsure or request.overlap)


def _after_choice(route: Route, chosen: str) -> Route:
    """A volume exists. Until its PersistentVolume tells which pool the driver picked, it counts in all."""
    if chosen in route.choices:
        return Route((route.pools[route.choices.index(chosen)],), route.largest)
    return route._replace(choices=())


def _routed(request: VolumeRequest, route: Route | None) -> Iterator[VolumeRequest]:
    if route is None:
        yield request
    elif len(route.choices) > 1:
        yield request._replace(pool="", candidates=route.pools)
    else:
        yield from (request._replace(pool=pool) for pool in route.pools)
        yield from (request._replace(pool=pool, overlap=True) for pool in route.overlaps)

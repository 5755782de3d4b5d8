"""Katalyst's NodeOvercommitConfig, whose schema leaves the ratios unchecked."""

import msgspec

from moorage.cluster.reading.meta import Metadata, Part
from moorage.cluster.reading.policy_object import WithSpec, read_spec
from moorage.cluster.real_size import OVERCOMMITTED, parse_ratio
from moorage.features.topology.overcommit_records import OvercommitConfig


class OvercommitSpec(Part, frozen=True):
    node_overcommit_selector_val: str = ""
    resource_overcommit_ratio: dict[str, str | int | float] | None = None


class Dated(Part, frozen=True):
    metadata: Metadata


def reduce_overcommit_config(raw: bytes | msgspec.Raw) -> OvercommitConfig:
    spec, common = read_spec(raw, WithSpec[OvercommitSpec])
    if spec is None:
        return OvercommitConfig(**common)
    ratios, errors = {}, []
    for resource, ratio in (spec.resource_overcommit_ratio or {}).items():
        try:
            if resource not in OVERCOMMITTED:
                raise ValueError("only cpu and memory can be overcommitted")
            parse_ratio(str(ratio))
            ratios[resource] = str(ratio).strip()
        except ValueError as error:
            errors.append(f"spec.resourceOvercommitRatio.{resource[:80]}: {error}")
    return OvercommitConfig(
        **common,
        error="; ".join(errors[:3]),
        pool=spec.node_overcommit_selector_val,
        ratios=ratios,
        created=msgspec.json.decode(raw, type=Dated).metadata.creation_timestamp or "",
    )

"""What the chart checks in `config`, from the settings' types."""

from typing import get_args, get_origin

import msgspec

from moorage.cluster.duration import PATTERN, Duration
from moorage.service.settings import Section

DURATION = {"anyOf": [{"type": "string", "pattern": f"^{PATTERN}$"}, {"enum": [0, "0"]}]}


def is_section(shape):
    return isinstance(shape, type) and issubclass(shape, Section)


def schema_of(shape):
    """As the settings file is read: a mapping may be null, a list may repeat itself, and `Off` is false."""
    if shape is Duration:
        return {"$ref": "#/definitions/goDuration"}
    if is_section(shape):
        fields = {each.encode_name: schema_of(each.type) for each in msgspec.structs.fields(shape)}
        return {"type": ["object", "null"], "additionalProperties": False, "properties": fields}
    if get_origin(shape) is dict:
        return {"type": ["object", "null"], "additionalProperties": schema_of(get_args(shape)[1])}
    schema = msgspec.json.schema(shape)
    schema.pop("uniqueItems", None)
    return {"enum": [*schema["enum"], False]} if "Off" in schema.get("enum", ()) else schema


def bounds_of(shape, path="config"):
    """A schema cannot compare durations, so templates/checks.yaml does. Each side has a key and a default."""
    fields = {each.name: each for each in msgspec.structs.fields(shape)}

    def side(given):
        field = fields.get(given)
        return {
            "key": field.encode_name if field else "",
            "default": f"{field.default if field else given:g}s",
        }

    for field, relation, limit, fault in shape.bounds:
        yield {"section": path, "sides": [side(field), side(limit)], "relation": relation, "fault": fault}
    for each in fields.values():
        if is_section(each.type):
            yield from bounds_of(each.type, f"{path}.{each.encode_name}")

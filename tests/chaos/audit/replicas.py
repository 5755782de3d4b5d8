"""Where a copy of Moorage's state differs from a fresh listing. docs/compatibility.md has the keys."""

from tests.chaos.audit.listing import home_of, labels, node_of, number

# A pod's and a claim's record has the resourceVersion, which covers all the rest.
_FIELDS = {
    "uid": lambda item: item["metadata"]["uid"],
    "version": lambda item: item["metadata"]["resourceVersion"],
    "generation": lambda item: item["metadata"]["generation"],
}
_FIELDS_BY_KIND = {
    "pods": {"node": node_of},
    "nodes": {"labels": labels, "annotations": lambda node: node["metadata"].get("annotations")},
    "replicasets": {"replicas": lambda each: each["spec"]["replicas"]},
    "persistentvolumes": {
        "node": home_of,
        "phase": lambda volume: volume["status"]["phase"],
        "size": lambda volume: number(volume["spec"]["capacity"]["storage"]),
    },
}


def differences(listing, records):
    """`records` is by kind and key, as `listing` is."""
    for kind, items in listing.items():
        for key in sorted(items.keys() ^ records[kind].keys()):
            yield f"{kind} {key} is {'missing' if key in items else 'left over'}"
        for key in items.keys() & records[kind].keys():
            record = records[kind][key]
            fields = {name: read for name, read in _FIELDS.items() if name in record}
            for name, read in (fields | _FIELDS_BY_KIND.get(kind, {})).items():
                if (record.get(name) or None) != (wanted := read(items[key]) or None):
                    yield f"{kind} {key} has the {name} {record.get(name)}, not {wanted}"


def leftover_holds(records):
    return [f"{hold['pod']['name']} still has a hold" for hold in records["holds"].values()]

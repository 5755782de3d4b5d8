"""Seeded damage to good input. FUZZ_SCALE=100 makes every test that draws its input run that much longer."""

import copy
import os
import random

from hypothesis import HealthCheck, settings

SCALE = int(os.environ.get("FUZZ_SCALE", "1"))
seeded = settings(
    max_examples=100 * SCALE,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)

ODD_VALUES = [
    *(None, True, False, 0, -1, 1, 2**31, 2**63, -(2**70), 10**400, 0.5, 1e308),
    *("", " ", "0", "-1", "-1Gi", "1e999", "50%", "-5%", "%", "x" * 300, "a/b/c", "\x00", "é", "²", "0s"),
    *("0001-01-01T00:00:00+14:00", "9999-12-31T23:59:59-14:00", "{}", "[]", "null", "NaN", "inf"),
    *([], {}, [None], [[]], [{}], [""], {"": ""}, {"a": None}, {"metadata": {}}),
]
ODD_BYTES = [
    *(bytes([each]) for each in b"\x00\t\n\r \"#%&'*,-:>?[\\]{|}!\x85\xff"),
    *(
        b"---\n",
        b"...\n",
        b"<<: ",
        b"*a",
        b"&a ",
        b"!!int ",
        b"\\ud800",
        b'"\\udc00"',
        b"1e999",
        b"\xef\xbb\xbf",
    ),
]


def chances(count):
    return (random.Random(seed) for seed in range(count * SCALE))


def with_odd_values(document, chance):
    """A copy with a few values replaced, removed or repeated."""
    root = [copy.deepcopy(document)]
    for _ in range(chance.choice([1, 1, 1, 2, 4])):
        places = list(_places(root))
        (parent, key), (other, other_key) = chance.choice(places), chance.choice(places)
        match chance.randrange(8):
            case 0 if parent is not root:
                del parent[key]
            case 1:
                parent[key] = copy.deepcopy(other[other_key])
            case 2 if isinstance(parent, list) and parent is not root:
                parent.append(copy.deepcopy(parent[key]))
            case 3 | 4 | 5:  # Of the same type, so that it gets past the decoder.
                alike = [each for each in ODD_VALUES if type(each) is type(parent[key])]
                parent[key] = copy.deepcopy(chance.choice(alike))
            case _:
                parent[key] = copy.deepcopy(chance.choice(ODD_VALUES))
    return root[0]


def with_odd_bytes(content, chance):
    for _ in range(chance.choice([1, 1, 2, 4])):
        start = chance.randrange(len(content) + 1)
        end = start + chance.choice([0, 0, 0, 1, 1, 10, len(content)])
        content = content[:start] + chance.choice([b"", *ODD_BYTES]) + content[end:]
    return content


def _places(parent):
    for key in parent if isinstance(parent, dict) else range(len(parent)):
        yield parent, key
        if isinstance(parent[key], dict | list) and key != "managedFields":
            yield from _places(parent[key])

"""From a JSON list of node names to slots and back, without a Python string for each name.

Looking up 5,000 strings takes 2 ms, nearly all of it cache misses. Here it is a few passes over arrays.
"""

from collections.abc import Sequence

import msgspec
import numpy as np
from numpy.typing import NDArray

Slots = NDArray[np.intp]

LONGEST_NAME = 256
_QUOTE = ord('"')
_MIXER = 0x9E3779B97F4A7C15
_FIRST_BYTES = np.array([(1 << 8 * count) - 1 for count in range(9)], np.uint64)


class Spelling:
    def __init__(self, names: Sequence[str]) -> None:
        """By slot."""
        self.size = len(names)
        spelt = [msgspec.json.encode(name) + b"," for name in names]
        self._rows = np.array(spelt, np.bytes_)  # Padded with zeros, which JSON never has.
        # A name with an escape would upset the count of quotes. It is simply never found.
        digests = _digests(b"".join(b'"",' if b"\\" in each else each for each in spelt))
        self._slots = digests.argsort()
        self._digests = np.append(digests[self._slots], np.uint64(2**64 - 1))
        bits = self.size.bit_length() + 1
        self._shift = np.uint64(64 - bits)
        self._starts = self._digests.searchsorted(np.arange(2**bits, dtype=np.uint64) << self._shift)

    def write(self, slots: Slots) -> bytes:
        return b"[%s]" % self._rows[slots].tobytes().translate(None, b"\0")[:-1]

    def read(self, listed: bytes) -> Slots | None:
        """None unless it is a plain list of known names."""
        digests = _digests(listed)
        places = self._starts[(digests >> self._shift).astype(np.intp)]
        behind = np.flatnonzero(self._digests[places] < digests)
        while len(behind):
            places[behind] += 1
            behind = behind[self._digests[places[behind]] < digests[behind]]
        if not self.size or not np.array_equal(self._digests[places], digests):
            return None
        slots: Slots = self._slots[places.clip(max=self.size - 1)]
        written = self.write(slots)  # Digests only guess. This is the proof.
        return slots if written == listed or written == listed.replace(b'", "', b'","') else None


def _digests(listed: bytes) -> NDArray[np.uint64]:
    """Of what stands between each pair of quotes, read eight bytes at a time."""
    padded = np.frombuffer(listed + bytes(LONGEST_NAME + 8), np.uint8)
    words = np.ndarray(len(padded) - 7, "<u8", padded, strides=1)
    quotes = np.flatnonzero(padded == _QUOTE)
    starts = quotes[:-1:2] + 1
    lengths = quotes[1::2] - starts
    digests = np.zeros(len(starts), np.uint64)
    for offset in range(0, min(lengths.max(initial=0), LONGEST_NAME), 8):
        word = (words[starts + offset] & _FIRST_BYTES[(lengths - offset).clip(0, 8)]) * np.uint64(_MIXER)
        digests += (word ^ word >> np.uint64(32)) * np.uint64(_MIXER + 2 * offset)
    return digests

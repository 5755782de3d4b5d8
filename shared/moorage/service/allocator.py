"""Tells glibc when to hand freed memory back to the kernel. It does nothing under another C library."""

import asyncio
import ctypes
from typing import NoReturn

TRIM_SECONDS = 5
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def keep_freed_memory() -> None:
    """Up to a few megabytes, so that each call's buffers need not be faulted in again."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_MMAP_THRESHOLD, 2**20)
        mallopt(_M_TRIM_THRESHOLD, 8 * 2**20)


async def release_freed_memory() -> NoReturn:
    """By itself glibc releases only the end of the heap, and the gaps that closed connections leave stay."""
    trim = getattr(ctypes.CDLL(None), "malloc_trim", lambda _: 0)
    while True:
        await asyncio.sleep(TRIM_SECONDS)
        trim(0)

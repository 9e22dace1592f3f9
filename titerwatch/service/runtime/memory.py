"""Giving freed memory back to the system."""

import ctypes
import sys

_LIBC = ctypes.CDLL(None) if sys.platform == "linux" else None
# Only glibc has this, and needs it.
_TRIM = getattr(_LIBC, "malloc_trim", None)
_M_ARENA_MAX = -8


def share_one_heap() -> None:
    """Otherwise glibc gives each thread a heap of its own, whose free end is never given back."""
    if _LIBC and _TRIM:
        _LIBC.mallopt(_M_ARENA_MAX, 1)


def release_freed_memory() -> None:
    """Allocators keep what one large job freed, which may be as much as a process otherwise holds."""
    # Another thread may be half way through importing it.
    if pool := getattr(sys.modules.get("pyarrow"), "default_memory_pool", None):
        pool().release_unused()
    if _TRIM:
        _TRIM(0)

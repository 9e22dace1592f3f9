"""Giving freed memory back to the system."""

import ctypes
import sys

# Only glibc has this, and needs it.
_TRIM = getattr(ctypes.CDLL(None), "malloc_trim", None) if sys.platform == "linux" else None


def release_freed_memory() -> None:
    """Allocators keep what one large job freed, which may be as much as a process otherwise holds."""
    # Another thread may be half way through importing it.
    if pool := getattr(sys.modules.get("pyarrow"), "default_memory_pool", None):
        pool().release_unused()
    if _TRIM:
        _TRIM(0)

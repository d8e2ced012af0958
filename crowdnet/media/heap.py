"""Tell glibc's allocator how a command uses memory. Elsewhere these do nothing."""

import ctypes
import platform

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def share_one_heap() -> None:
    """glibc spreads threads over eight heaps a core, and each keeps the most that it ever held."""
    if _GLIBC:
        _GLIBC.mallopt(_M_ARENA_MAX, 1)


def release_free_memory() -> None:
    """Packets and frames of ever different sizes leave holes in the heap, which glibc keeps."""
    if _GLIBC:
        _GLIBC.malloc_trim(0)


def keep_free_memory() -> None:
    """Or each training step returns its activations to the system, and the next faults them in."""
    if _GLIBC:
        _GLIBC.mallopt(_M_MMAP_THRESHOLD, 32 << 20)  # the most that glibc allows
        _GLIBC.mallopt(_M_TRIM_THRESHOLD, 1 << 30)

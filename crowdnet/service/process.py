"""Set the process up for hundreds of threads and connections that come and go for months."""

import ctypes
import platform
import sys

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_M_ARENA_MAX = -8
_OPEN_FILES = 10_240
"""A camera has up to three sockets. macOS allows no more than this."""


def prepare_process() -> None:
    """Call it before any thread starts."""
    # A thread that waits for the interpreter's lock wakes at this interval. At Python's 5 ms, a few
    # hundred of them use up a core, and then none ever gets through.
    sys.setswitchinterval(0.1)
    # glibc spreads threads over eight heaps for each core, and each heap keeps the most that it
    # ever held. Only a few cameras work at once, so they can all share one.
    if _GLIBC:
        _GLIBC.mallopt(_M_ARENA_MAX, 1)
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < _OPEN_FILES:  # no limit is -1 on Linux
            resource.setrlimit(resource.RLIMIT_NOFILE, (min(_OPEN_FILES, hard), hard))


def release_free_memory() -> None:
    """Packets and frames of ever different sizes leave holes in the heap, which glibc keeps."""
    if _GLIBC:
        _GLIBC.malloc_trim(0)

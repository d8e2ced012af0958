"""Set the process up for hundreds of threads and connections that come and go for months."""

import sys

from crowdnet.media.heap import share_one_heap

_OPEN_FILES = 10_240
"""A camera has up to three sockets. macOS allows no more than this."""


def prepare_process() -> None:
    """Call it before any thread starts."""
    # A thread that waits for the interpreter's lock wakes at this interval. At Python's 5 ms, a few
    # hundred of them use up a core, and then none ever gets through.
    sys.setswitchinterval(0.1)
    share_one_heap()  # only a few cameras work at once
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < _OPEN_FILES:  # no limit is -1 on Linux
            resource.setrlimit(resource.RLIMIT_NOFILE, (min(_OPEN_FILES, hard), hard))

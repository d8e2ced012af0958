"""A task's first step on a node. It is sent as code, since the node may lack this crowdnet.

So it imports nothing of crowdnet's until it runs.
"""

import sys
from pathlib import Path
from typing import Any

import ray


def run(wanted: str, job: list[Any], files: list[Path]) -> tuple[str, Any]:
    """The node's address, and either its report on each file or why it cannot count."""
    address = ray.util.get_node_ip_address()
    try:
        from crowdnet.archive.release import release

        if (found := release()) != wanted:
            return address, f"has crowdnet {found}, and this is {wanted}; install the same there"
        from crowdnet.archive.worker import count_files

        return address, count_files(job[0], files)
    except ImportError as error:
        fix = f"install this crowdnet there, for {sys.executable}"
        return address, f"cannot import {error.name}; {fix}"

"""A task's first step on a node. It is sent as code, since the node may lack this crowdnet.

So it imports nothing of crowdnet's until it has seen that both are the same.
"""

import hashlib
import sys
from functools import cache
from pathlib import Path
from typing import Any

import ray


@cache
def release() -> str:
    """The version and a digest of the code, since checkouts of one version can differ."""
    import crowdnet

    digest = hashlib.sha256()
    for file in sorted(Path(crowdnet.__file__).parent.rglob("*.py")):
        digest.update(file.read_bytes())
    return f"{crowdnet.__version__} ({digest.hexdigest()[:8]})"


def run(wanted: str, job: list[Any], files: list[Path]) -> tuple[str, Any]:
    """The node's address, and either its report on each file or why it cannot count."""
    address = ray.util.get_node_ip_address()
    try:
        if (found := release()) != wanted:
            return address, f"has crowdnet {found}, and this is {wanted}; install the same there"
        from crowdnet.archive.worker import count_files

        return address, count_files(job[0], files)
    except ImportError as error:
        return address, f"cannot import {error.name}; install crowdnet there, for {sys.executable}"

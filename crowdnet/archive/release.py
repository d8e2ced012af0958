"""Which crowdnet this is."""

import hashlib
from functools import cache
from pathlib import Path

import crowdnet


@cache
def release() -> str:
    """The version and a digest of the code, since checkouts of one version can differ."""
    digest = hashlib.sha256()
    for file in sorted(Path(crowdnet.__file__).parent.rglob("*.py")):
        digest.update(file.read_bytes())
    return f"{crowdnet.__version__} ({digest.hexdigest()[:8]})"

"""How many frames can be decoded or counted at once."""

import os


def cores() -> int:
    return os.process_cpu_count() or 1

"""Share the processor between cameras. A camera decodes and counts only while it has a turn."""

import heapq
import itertools
import threading
import time

_TRACKING_IN_A_ROW = 3
"""Tracking goes first, but leaves every fourth turn to occupancy, which must never stop."""


class Turns:
    """Of one kind of camera, the one that has waited longest is next, so all slow down alike."""

    def __init__(self, at_once: int) -> None:
        self._free, self._in_a_row = at_once, 0
        self._lock, self._tickets = threading.Lock(), itertools.count()
        self._waiting: dict[bool, list[tuple[float, int, threading.Event]]] = {True: [], False: []}

    @property
    def delay(self) -> float:
        """The seconds for which the next count of occupancy has waited."""
        with self._lock:
            return time.monotonic() - queue[0][0] if (queue := self._waiting[False]) else 0.0

    def take(self, tracking: bool, since: float) -> None:
        with self._lock:
            if self._free:
                self._free -= 1
                return
            granted = threading.Event()
            heapq.heappush(self._waiting[tracking], (since, next(self._tickets), granted))
        granted.wait()

    def give_back(self) -> None:
        with self._lock:
            tracked, others = self._waiting[True], self._waiting[False]
            if tracked and (not others or self._in_a_row < _TRACKING_IN_A_ROW):
                self._in_a_row += 1
                heapq.heappop(tracked)[2].set()
            elif others:
                self._in_a_row = 0
                heapq.heappop(others)[2].set()
            else:
                self._free += 1

"""Share the processor between cameras. A camera decodes and counts only while it has a turn."""

import heapq
import itertools
import statistics
import threading
import time
from collections import deque

_TRACKING_IN_A_ROW = 3
"""Tracking goes first, but leaves every fourth turn to occupancy, which must never stop."""
_LONGEST_WAIT = 10.0
"""Seconds. To receive a stream for longer than this costs more than to connect to it again."""
_USUAL_COUNT, _QUICKEST_COUNT = 0.02, 0.01
"""Seconds. A frame in which nothing has changed takes less, but its connection does not."""


class _Queue:
    """Of one kind of camera, the one that has waited longest is next, so all slow down alike."""

    def __init__(self, at_once: int) -> None:
        self._free, self._in_a_row = at_once, 0
        self._lock, self._tickets = threading.Lock(), itertools.count()
        self._waiting: dict[bool, list[tuple[float, int, threading.Event]]] = {True: [], False: []}

    @property
    def length(self) -> int:
        return len(self._waiting[False])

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


class Turns(_Queue):
    """Connections are paced too, since hundreds at once would starve the threads that count.

    Connecting holds no turn, because a camera that is down may hang. Those that were down have a
    queue of their own, so that they delay no other.
    """

    def __init__(self, at_once: int) -> None:
        super().__init__(at_once)
        self._at_once, self._count_times = at_once, deque([_USUAL_COUNT] * 30, maxlen=30)
        self._connections, self._retries = _Queue(at_once), _Queue(at_once)
        self.count_time = _USUAL_COUNT
        """The seconds that a count has lately taken, beside all else that the processor does."""

    @property
    def delay(self) -> float:
        return max(super().delay, self._connections.delay)

    @property
    def is_swamped(self) -> bool:
        waiting = self.length + self._connections.length
        ahead = 2 * waiting * self.count_time / self._at_once  # decoding takes about as long again
        return max(self.delay, ahead) > _LONGEST_WAIT

    def note_count(self, seconds: float) -> None:
        with self._lock:
            self._count_times.append(seconds)
            self.count_time = max(statistics.fmean(self._count_times), _QUICKEST_COUNT)

    def wait_to_connect(self, tracking: bool, since: float, stop: threading.Event) -> None:
        """Until no earlier camera has a frame waiting, and then for as long as a count takes."""
        self._connections.take(tracking, since)
        self.take(tracking, since)
        self.give_back()
        stop.wait(self.count_time)
        self._connections.give_back()

    def wait_to_retry(self, tracking: bool, stop: threading.Event) -> None:
        self._retries.take(tracking, time.monotonic())
        stop.wait(self.count_time)
        self._retries.give_back()

"""Work on the next few frames in other threads, and give the outcomes in order."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import batched

_REPEATS_AHEAD = 12
"""A repeat takes no work, but its frame takes memory for as long as it waits."""


def map_ahead[Item, Outcome](
    work: Callable[[list[Item]], list[Outcome]],
    items: Iterable[Item | None],
    threads: int,
    batch: int = 1,
) -> Iterator[Outcome]:
    """`work` takes up to `batch` items at once. None yields the outcome before it again."""
    with ThreadPoolExecutor(threads) as pool:
        for taken, future in _submitted(pool, work, items, 2 * threads, batch):
            fresh = iter(future.result() if future else ())
            for item in taken:
                if item is not None:
                    outcome = next(fresh)
                yield outcome


def _submitted[Item, Outcome](
    pool: ThreadPoolExecutor,
    work: Callable[[list[Item]], list[Outcome]],
    items: Iterable[Item | None],
    ahead: int,
    batch: int,
) -> Iterator[tuple[tuple[Item | None, ...], Future[list[Outcome]] | None]]:
    """Each batch, as soon as it is done or enough others are under way behind it."""
    pending: deque[tuple[tuple[Item | None, ...], Future[list[Outcome]] | None]] = deque()
    for taken in batched(items, batch, strict=False):
        fresh = [item for item in taken if item is not None]
        pending.append((taken, pool.submit(work, fresh) if fresh else None))
        while pending and (
            (first := pending[0][1]) is None
            or first.done()
            or sum(future is not None for _, future in pending) > ahead
            or len(pending) > ahead + _REPEATS_AHEAD // batch
        ):
            yield pending.popleft()
    yield from pending

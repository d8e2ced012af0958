"""How often the checks on a frame raise a false alarm, and what they cost.

    python -m benchmarks.frame_checks VIDEO_OR_FOLDER...

Give it sound footage: any status but `ok` is then a false alarm.
"""

import sys
import time
from collections import Counter as Tally
from contextlib import ExitStack
from itertools import count, islice
from unittest.mock import patch

import numpy as np

from crowdnet import Counter, InputError
from crowdnet.inference import counter as counting
from crowdnet.inference.sources import expand, frames_of
from crowdnet.media import freeze, images, video
from crowdnet.media.bars import inside_bars
from crowdnet.media.blind import is_blind
from crowdnet.media.picture_check import PictureCheck
from crowdnet.media.view import View, learn_view

TIMED_FRAMES = 200
CHECKS = [
    (counting, "inside_bars"),
    (PictureCheck, "faults"),
    (images, "is_combed"),
    (video, "is_combed"),
    (freeze.FreezeWatch, "see"),
]


def frames(name):
    return frames_of(expand([name]), 1, count())


def alarms(counter, name):
    """The network runs only on frames that may get a status, which makes long lists quick."""
    tally = Tally()
    for frame in frames(name):
        try:
            picture = frame.read(counter.model.description.short_side)
        except InputError:
            continue
        tally["frames"] += 1
        part = inside_bars(picture.pixels).cut(picture)
        if picture.status != "ok" or picture.still or is_blind(part.pixels):
            (result,) = counter.attempt([frame.read], many=False)
            if result.status != "ok":
                tally[str(result.status)] += 1
                print(f"  {result.status}: {frame.source} {frame.number or ''}", file=sys.stderr)
    return tally


def share_of_time(counter, name):
    """In processor time, from decoding to the result."""
    spent = []

    def timed(check):
        def run(*arguments):
            start = time.thread_time()
            outcome = check(*arguments)
            spent.append(time.thread_time() - start)
            return outcome

        return run

    counter.attempt([next(frames(name)).read], many=False)
    with ExitStack() as stack:
        for owner, check in CHECKS:
            stack.enter_context(patch.object(owner, check, timed(getattr(owner, check))))
        start = time.process_time()
        for frame in islice(frames(name), TIMED_FRAMES):
            counter.attempt([frame.read], many=False)
        return np.sum(spent) / (time.process_time() - start)


def share_with_view(counter, name):
    """As for a model that was fitted to this footage's camera."""
    side = counter.model.description.short_side
    first = [frame.read(side).at(side) for frame in islice(frames(name), 0, 60, 3)]
    with patch.object(counter, "check", PictureCheck(View(learn_view(first)))):
        return share_of_time(counter, name)


if __name__ == "__main__":
    counter, total = Counter(), Tally()
    for name in sys.argv[1:]:
        total += (tally := alarms(counter, name))
        ready, fitted = share_of_time(counter, name), share_with_view(counter, name)
        print(f"{name}: {dict(tally)}, checks take {ready:.1%}, or {fitted:.1%} with a known view")
    print(f"In all: {dict(total)}")

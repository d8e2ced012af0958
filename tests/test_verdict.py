import re

import numpy as np
import pytest
from helpers import rows_of
from hypothesis import given
from hypothesis import strategies as st

from crowdnet.report.metrics import Progress, usual_error, verdict


@given(st.lists(st.floats(-50, 50), min_size=1))
def test_usually_is_the_least_bound_that_holds_in_four_frames_of_five(errors):
    within = usual_error(errors)
    assert np.mean(np.abs(errors) <= within) >= 0.8
    assert within == 1 or np.mean(np.abs(errors) <= within - 1) < 0.8


@pytest.mark.parametrize(
    ("within", "progress", "said"),
    [
        (1, None, "Usually within 1 person."),
        (2, Progress.of([15.5], [8.2], [10], False), "2 people; before training, within 6."),
        (
            3,
            Progress(6, 2, True),
            "3 people. On held-out frames, within 2; before training, within 6.",
        ),
    ],
)
def test_before_and_after_are_of_the_same_frames(within, progress, said):
    assert verdict(within, progress).endswith(said)


def test_a_runs_report_opens_with_its_verdict(demo_run):
    page, rows = ((demo_run / name).read_text() for name in ("report.html", "predictions.csv"))
    within = usual_error([float(row["count"]) - float(row["truth"]) for row in rows_of(rows)])
    assert re.search(rf"<h1>Usually within {within} .*; before training, within \d+\.</h1>", page)
    assert page.index("Counts over time") < page.index("<th>MSE")
